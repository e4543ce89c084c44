"""Diagrams and pages. A *view* chooses what to show of a saga, and a *format* writes that out.

The `states` and `flow` views each make a `Diagram` of boxes and arrows from a definition. The
`sequence` view makes messages from the events of a run. No saga rule is here: a run that is shown
is a real history, or comes from the real core in `sagafsm.simulation`.

Some words are used throughout:

    spine      The happy path, which is drawn straight down the page
    way back   The compensations, in the order that unwinding runs them
    ladder     The shape of the `flow` view. Steps run down one side and the way back runs up the
               other, and the arrows from a failing step to the way back are its rungs
    lane       One column of the way back, which is drawn on a tinted backdrop
    fork       A place where the way back depends on the way that the instance came

Where things are:

    routes, unwinding           Which ways through a saga can run, forwards and back
    states, flow, sequence      The views; `views` picks one, and `model` is what the first two make
    words, ways, tables         What is said about declarations, and which arrows are shared
    scenario, directions        A made-up run, for `fail=` and `take=`
    turns                       A run's events, each with its circumstances
    notes, explanations         A turn in a few words for a sequence, and in sentences for the page
    plots                       The scenarios that the page offers
    overlay, playback           A run marked on a diagram, whole or frame by frame
    marking                     A caller's texts and emphases, such as a diff's or a heat map's
    ladder/, flowchart          The layout of the `flow` view, for Graphviz and for Mermaid
    ranks, proofs               Input for Graphviz's own layout, and the check of what it made
    looks, svg                  Boxes and arrows as Graphviz's attributes, and its SVG made tidy
    mermaid, dot, images,       The formats, with `templating` and `palette`
    markdown, page, data
"""
