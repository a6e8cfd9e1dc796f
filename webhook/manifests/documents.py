"""Reads a file's YAML or JSON documents, and finds the line of a field."""

from dataclasses import dataclass
from pathlib import Path as FilePath
from typing import Any

import yaml

from webhook.engine.paths import Path
from webhook.errors import UserError


@dataclass
class Document:
    file: str
    value: Any
    node: yaml.Node

    def line(self, path: Path = ()) -> int:
        """The line of the field, or of the nearest parent that is written."""
        node, line = self.node, self.node.start_mark.line
        for step in path:
            if isinstance(node, yaml.MappingNode):
                pairs = [pair for pair in node.value if pair[0].value == step]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                pairs = [(child, child) for child in node.value[step : step + 1]]
            else:
                pairs = []
            if not pairs:
                break
            line, node = pairs[-1][0].start_mark.line, pairs[-1][1]
        return int(line) + 1


def read_documents(file: FilePath) -> list[Document]:
    """Raises UserError with the file, line and cause."""
    try:
        return parse_documents(file.read_bytes(), str(file))
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}") from None


def parse_documents(data: bytes, name: str) -> list[Document]:
    loader = yaml.CSafeLoader(data)
    documents = []
    try:
        while loader.check_node():
            node = loader.get_node()
            if node is not None and (value := loader.construct_document(node)) is not None:
                documents.append(Document(name, value, node))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{name}:{line}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise UserError(f"{name}: {error}") from None
    return documents
