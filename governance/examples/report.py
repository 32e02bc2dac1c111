"""Report on a folder, save the report, and email it once a reviewer agrees.

Connections: `reports`, whose address is a folder, and `mail`, an SMTP server with a Maildir as its `mailbox` setting.
"""

import codecs
import mailbox
import os
import smtplib
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from email.message import EmailMessage
from email.utils import formatdate
from pathlib import Path
from urllib.parse import urlsplit

from rienda import Absent, Artifact, Call, Denied, Finding, Found, GiveUp, NotApplied, Run, ToolFailed, agent, tool

# A wheel carries the docs inside its package; a checkout has them at its root.
_PACKAGE = Path(__file__).resolve().parents[1]
DOCS = _PACKAGE / "docs" if (_PACKAGE / "docs").is_dir() else _PACKAGE.parent / "docs"
MAX_FILES = 2000
MAX_TEXT_BYTES = 5_000_000


@dataclass
class Document:
    path: str
    size: int
    words: int = 0
    title: str = ""
    skipped: str = ""


@tool(risk="read", resource="file:{folder}")
def read_folder(call: Call, folder: str) -> list[Document]:
    """Measure each file under a folder. Hidden files and links are left out."""
    if not os.path.isdir(folder):
        raise NotApplied("invalid_input", f"{folder} is not a folder.")
    documents = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in sorted(Path(parent, name) for name in names if not name.startswith(".")):
            if path.is_file() and not path.is_symlink():
                documents.append(_measure(path, folder))
        if len(documents) > MAX_FILES:
            raise NotApplied("invalid_input", f"{folder} has more than {MAX_FILES:,} files. Name a smaller folder.")
        call.progress(f"Read {len(documents)} files")
    return documents


@tool(risk="low", resource="report:{name}", connections=["reports"], settle=0, example="report.md")
def save_report(call: Call, name: str, report: Artifact) -> str:
    """Put a report in the reports folder."""
    path = _saved(call, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    # The rename is atomic, so a crash leaves the whole report or none of it.
    draft = path.with_name(f".{call.key}")
    draft.write_bytes(report.read_bytes())
    draft.replace(path)
    return str(path)


@save_report.reconcile
def find_report(call: Call, name: str, report: Artifact) -> Finding:
    path = _saved(call, name)
    return Found(str(path)) if path.is_file() and path.read_bytes() == report.read_bytes() else Absent()


@tool(risk="high", resource="mail:{to}", connections=["mail"], timeout=60, settle=1, example="<1@example.com>")
def send_email(call: Call, to: str, subject: str, body: str, attachment: Artifact) -> str:
    """Send an email. It cannot be called back."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "reports@example.com", to, subject
    message["Date"], message["Message-ID"] = formatdate(), _message_id(call)
    message.set_content(body)
    message.add_attachment(attachment.read_text(), subtype="markdown", filename=attachment.name)
    address = urlsplit(call.connection("mail").address)
    try:
        server = smtplib.SMTP(address.hostname or "", address.port or 25, local_hostname="localhost", timeout=30)
    except OSError as error:
        raise NotApplied("unavailable", f"The mail server cannot be reached: {error}") from error
    with closing(server):
        try:
            server.send_message(message)
        except smtplib.SMTPRecipientsRefused as error:
            raise NotApplied("invalid_input", f"The mail server refuses {to}: {error}") from error
        # Any other error may have come after the server took the message, so it is left to count as uncertain.
    return _message_id(call)


@send_email.reconcile
def find_email(call: Call) -> Finding:
    # This server files each message before it accepts it. Of one that does not, say CannotTell instead of Absent.
    return Found(_message_id(call)) if _delivered(call, _message_id(call)) else Absent()


@send_email.describe
def email_headline(to: str, subject: str) -> str:
    return f"Email “{subject}” to {to}"


@tool(risk="read", connections=["mail"])
def check_delivery(call: Call, message_id: str) -> bool:
    """Whether the mailbox holds a message."""
    return _delivered(call, message_id)


@agent(tools=[read_folder, save_report, send_email, check_delivery], version="1")
def report(run: Run, folder: str = str(DOCS), to: str = "team@example.com") -> dict[str, str]:
    """Reads a folder, writes a report on it, and emails the report."""
    try:
        documents = run.call("read", read_folder, folder=folder)
    except ToolFailed as failure:
        raise GiveUp(failure.message) from None
    title = f"Report on {_line(Path(folder).name or folder)}"
    summary = summarise(documents)
    file = run.artifact("report.md", f"# {title}\n\n{summary}\n\n{tabulate(documents)}\n")
    saved = run.call("save", save_report, name=f"report-{run.id}.md", report=file)
    run.checkpoint("written", "Wrote the report", evidence=["read", file], next=f"Email it to {to}")

    send = send_email.options(why="The report is saved, and the objective is to send it.")
    body = f"{summary}\n\nThe full report is attached.\n"
    try:
        message_id = run.call("send", send, to=to, subject=title, body=body, attachment=file)
    except (Denied, ToolFailed) as refusal:
        raise GiveUp(f"The report is at {saved}, but was not sent: {refusal}") from None
    run.checkpoint("sent", f"Emailed the report to {to}", evidence=["send"])
    return {"saved": saved, "message_id": message_id}


@report.verify
def arrived(run: Run, result: dict[str, str]) -> bool | str:
    return run.call("delivery", check_delivery, message_id=result["message_id"]) or "The email is not in the mailbox."


def summarise(documents: list[Document]) -> str:
    texts = sorted((item for item in documents if not item.skipped), key=lambda item: -item.words)
    lines = [f"Text files: {len(texts):,}. Words: {sum(item.words for item in texts):,}."]
    reasons = Counter(item.skipped for item in documents if item.skipped)
    lines += [f"Not counted ({reason}): {count:,}." for reason, count in reasons.items()]
    if texts:
        lines += ["", "The longest:", ""]
        lines += [f"- {item.path}, {item.words:,} words: {item.title}".removesuffix(": ") for item in texts[:5]]
    return "\n".join(lines)


def tabulate(documents: list[Document]) -> str:
    rows = [("File", "Bytes", "Words", "First line"), ("---", "---:", "---:", "---")]
    rows += [(item.path, f"{item.size:,}", item.skipped or f"{item.words:,}", item.title) for item in documents]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def _measure(path: Path, folder: str) -> Document:
    name, size = _line(str(path.relative_to(folder))), path.stat().st_size
    if size > MAX_TEXT_BYTES:
        return Document(name, size, skipped="too large")
    try:
        data = path.read_bytes()
    except OSError:
        return Document(name, size, skipped="unreadable")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        return Document(name, size, skipped="not text")
    first = next((line for line in text.splitlines() if line.strip()), "")
    return Document(name, size, len(text.split()), _line(first.strip("# \t")[:80]))


def _line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _saved(call: Call, name: str) -> Path:
    if Path(name).name != name or name.startswith("."):
        raise NotApplied("invalid_input", f"{name} is not a plain file name.")
    return Path(call.connection("reports").address, name)


def _message_id(call: Call) -> str:
    """Made from the key, so that every attempt has the same one and a look-up can find it."""
    return f"<{call.key}@example.com>"


def _delivered(call: Call, message_id: str) -> bool:
    folder = Path(call.connection("mail").settings["mailbox"])
    return folder.is_dir() and any(item["Message-ID"] == message_id for item in mailbox.Maildir(folder))
