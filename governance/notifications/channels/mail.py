"""Email, as plain text, so that markup has nothing to act on."""

import smtplib
import ssl
from urllib.parse import urlsplit
from uuid import UUID

from django.conf import settings
from django.core.mail import EmailMessage

from governance.notifications.channels import NotSent
from governance.notifications.wording import Wording, line

LONGEST_SUBJECT = 150


def send(address: str, uid: UUID, wording: Wording) -> str:
    # A mail program would decode "=?utf-8?b?…?=" into the very characters that were spelt out.
    subject = line(wording.summary, LONGEST_SUBJECT).replace("=?", "= ?")
    headers = {
        "Message-ID": f"<{uid.hex}@{urlsplit(settings.RIENDA_URL).hostname}>",
        "Auto-Submitted": "auto-generated",
        "X-Auto-Response-Suppress": "All",
    }
    try:
        EmailMessage(f"[Rienda] {subject}", _body(wording), to=[address], headers=headers).send()
    except smtplib.SMTPRecipientsRefused as refusal:
        code = min(code for code, _ in refusal.recipients.values())
        raise NotSent(f"The mail server refused the address with {code}.", final=code >= 500) from None
    except smtplib.SMTPAuthenticationError:
        raise NotSent("The mail server refused the name and password in RIENDA_SMTP_URL.") from None
    except smtplib.SMTPSenderRefused as refusal:
        raise NotSent(f"The mail server refused the sender, RIENDA_MAIL_FROM, with {refusal.smtp_code}.") from None
    except smtplib.SMTPResponseException as refusal:
        raise NotSent(f"The mail server answered {refusal.smtp_code}.") from None
    except smtplib.SMTPNotSupportedError:
        raise NotSent("The mail server does not offer the encryption or sign-in in RIENDA_SMTP_URL.") from None
    except ssl.SSLError:
        raise NotSent("The mail server's certificate or encryption was not accepted.") from None
    except OSError:
        raise NotSent("The mail server could not be reached, or did not answer.") from None
    except ValueError:
        raise NotSent("Their email address, or RIENDA_MAIL_FROM, is not valid.", final=True) from None
    return "The mail server took it."


def _body(wording: Wording) -> str:
    arguments = [f"  {name}: {value}" for name, value in wording.arguments]
    paragraphs = [
        [wording.summary],
        [wording.advice],
        [f"Open it in Rienda: {wording.url}"],
        [f"{name}: {value}" for name, value in wording.facts],
        ["The agent's arguments, in short (the page shows them whole):", *arguments] if arguments else [],
        ["-- ", "A link only opens a page. Nothing is decided by following it or by replying."],
    ]
    paragraphs[-1].append(f"Choose what you get: {settings.RIENDA_URL}/notifications")
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"
