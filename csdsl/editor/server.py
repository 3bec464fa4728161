"""The language server, on standard input and output."""

import asyncio
import logging
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from csdsl.editor import answers
from csdsl.editor.columns import ColumnCache
from csdsl.editor.documents import OpenSpec

# Between a change and its check. A burst of changes is checked once, and a completion goes first.
_PAUSE_SECONDS = 0.005
# How long the thread that reads tables may keep the server waiting, each time that it wants to run.
_SWITCH_SECONDS = 0.0002


class SpecServer(LanguageServer):
    """A server that keeps each open spec's text, and the columns of the tables that it has been asked about."""

    def __init__(self, version: str) -> None:
        super().__init__("csdsl", version, text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self.columns = ColumnCache()
        self.open_uris: set[str] = set()  # as the editor spells them
        self._due: set[str] = set()  # the documents that wait for a check

    def spec(self, uri: str) -> OpenSpec:
        """Return the present version of a document."""
        text = self.workspace.get_text_document(uri).source
        return OpenSpec(uri, text, self.workspace.position_codec.client_num_units)

    def check_soon(self, uri: str) -> None:
        """Have a document's mistakes published."""
        if uri not in self._due:
            self._due.add(uri)
            asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._check, uri)

    def _check(self, uri: str) -> None:
        self._due.discard(uri)
        with self.surviving():
            mistakes = answers.diagnostics(self.spec(uri)) if uri in self.open_uris else []
            version = self.workspace.get_text_document(uri).version
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, mistakes, version))

    @contextmanager
    def surviving(self) -> Iterator[None]:
        """Log a fault and go on. pygls would send the exception's text to the editor."""
        try:
            yield
        except Exception as fault:
            self.report_server_error(fault, None)

    def report_server_error(self, error: Exception, source: Any) -> None:
        """Log the kind of a fault and where it arose, but not its text, which may quote a private position."""
        frames = "".join(traceback.format_tb(error.__traceback__))
        message = f"csdsl could not answer, because of a {type(error).__name__}:\n{frames}"
        self.window_log_message(types.LogMessageParams(types.MessageType.Error, message))


def build_server(version: str) -> SpecServer:
    """Make a server with all its features."""
    server = SpecServer(version)

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        server.open_uris.add(params.text_document.uri)
        server.check_soon(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        server.check_soon(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        server.open_uris.discard(params.text_document.uri)
        server.check_soon(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(_params: types.DidSaveTextDocumentParams) -> None:
        for uri in server.open_uris:  # Any of them may import the file that was saved.
            server.check_soon(uri)

    @server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=list('.`"(')))
    def complete(params: types.CompletionParams) -> types.CompletionList | None:
        with server.surviving():
            return answers.completions(server.spec(params.text_document.uri), params.position, server.columns)
        return None

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def hover(params: types.HoverParams) -> types.Hover | None:
        with server.surviving():
            return answers.hover(server.spec(params.text_document.uri), params.position, server.columns)
        return None

    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    def define(params: types.DefinitionParams) -> types.Location | None:
        with server.surviving():
            return answers.definition(server.spec(params.text_document.uri), params.position, server.columns)
        return None

    @server.feature(types.TEXT_DOCUMENT_FORMATTING)
    def format_spec(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
        with server.surviving():
            return answers.formatting_edits(server.spec(params.text_document.uri))
        return None

    return server


def serve(version: str) -> None:
    """Answer an editor until it leaves. `version` is that of csdsl."""
    logging.disable()  # pygls logs whole messages, and so whole specs.
    warnings.simplefilter("ignore")  # A reader's warning may quote a cell.
    sys.setswitchinterval(_SWITCH_SECONDS)
    build_server(version).start_io()
