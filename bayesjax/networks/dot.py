"""A picture of the arcs, in Graphviz's DOT language."""

from bayesjax.networks.graph import Graph

# Graphviz reads backslash escapes and HTML entities inside a label.
_ESCAPES = str.maketrans(
    {"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n", "\r": "\\r", "\0": ""}
)


def dot_text(graph: Graph, with_states: bool) -> str:
    """Discrete nodes are boxes, and the others ellipses."""
    ids = {node.name: f"n{number}" for number, node in enumerate(graph.nodes)}
    lines = []
    for node in graph.nodes:
        label = "\n".join([node.name, *map(str, node.states if with_states else ())])
        shape = "box" if node.states else "ellipse"
        lines.append(f'{ids[node.name]} [label="{label.translate(_ESCAPES)}", shape={shape}];')
    lines += [
        f"{ids[parent]} -> {ids[node.name]};" for node in graph.nodes for parent in node.parents
    ]
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
