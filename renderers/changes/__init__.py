"""What `sagafsm diff` writes: a comparison as text, as Markdown and as a picture.

picture     The old and the new saga in one diagram
folding     Leaves out what is far from any change, so that a large saga gives a small picture
mermaid     The picture in Mermaid
formats     The text, the page and the images
"""
