"""An interface between an ``inputnode`` and an ``outputnode``."""

from collections.abc import Sequence

from nipype import IdentityInterface, Node, Workflow

from bids_sgimme.interfaces.offline import offline


def around(node: Node, fields: Sequence[str], name: str) -> Workflow:
    """Connect these inputs of a node, and all its outputs."""
    outputs = sorted(node.outputs.trait_get())
    with offline():
        inputnode = Node(IdentityInterface(fields=list(fields)), name="inputnode")
        outputnode = Node(IdentityInterface(fields=outputs), name="outputnode")
    workflow = Workflow(name=name)
    # A summary names files that no other node asks for, and nipype would remove them.
    node.config = {"execution": {"remove_unnecessary_outputs": False}}
    workflow.connect(
        [
            (inputnode, node, [(field, field) for field in fields]),
            (node, outputnode, [(field, field) for field in outputs]),
        ]
    )
    return workflow
