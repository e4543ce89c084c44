"""Diagrams and pages. A view turns a definition into a `Diagram`; a format writes that out."""
