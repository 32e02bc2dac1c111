"""Dovecot and Gitea, each on a free loopback port with a folder of its own."""

import grp
import os
import pwd
import re
import shutil
import signal
import subprocess
import uuid

import httpx

from tests.support.services import ServerDidNotStart, Service, free_port, wait_until
from tests.support.skips import program

INSTALL = "it with .ci/install.d/connectors.sh"


class Unprivileged(Service):
    """Neither will keep data as root."""

    def __init__(self, folder):
        super().__init__(folder)
        self.user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        if os.geteuid() == 0:
            self.account = {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []}
            os.chown(folder, self.user.pw_uid, self.user.pw_gid)


class Dovecot(Unprivileged):
    """Any user name signs in with `PASSWORD`, and has a mailbox of its own."""

    READY = "starting up"
    STOP = signal.SIGTERM
    PASSWORD = "imap-pässword-71c2"

    def __init__(self, folder, certificate):
        super().__init__(folder)
        shutil.copy(certificate, folder / "server.pem").chmod(0o644)

    def command(self):
        self.tls_port = free_port()
        self.tls_url = f"imaps://127.0.0.1:{self.tls_port}"
        name, group = self.user.pw_name, grp.getgrgid(self.user.pw_gid).gr_name
        (self.folder / "dovecot.conf").write_text(f"""
            base_dir = {self.folder}/run
            state_dir = {self.folder}/state
            log_path = /dev/stderr
            protocols = imap
            listen = 127.0.0.1
            ssl = yes
            ssl_cert = <{self.folder}/server.pem
            ssl_key = <{self.folder}/server.pem
            auth_failure_delay = 0
            default_internal_user = {name}
            default_internal_group = {group}
            default_login_user = {name}
            first_valid_uid = 1
            mail_location = maildir:{self.folder}/mail/%n
            mail_fsync = never
            passdb {{
              driver = static
              args = password={self.PASSWORD}
            }}
            userdb {{
              driver = static
              args = uid={self.user.pw_uid} gid={self.user.pw_gid} home={self.folder}/mail/%n
            }}
            namespace inbox {{
              inbox = yes
              mailbox Sent {{
                auto = create
              }}
              mailbox "Éléments envoyés & co" {{
                auto = create
              }}
            }}
            service anvil {{
              chroot =
              unix_listener anvil-auth-penalty {{
                mode = 0
              }}
            }}
            service imap-login {{
              chroot =
              inet_listener imap {{
                port = {self.port}
              }}
              inet_listener imaps {{
                port = {self.tls_port}
              }}
            }}
        """)
        # Dovecot opens the log again, under its own account.
        os.chmod(self.log, 0o666)
        return [program("dovecot", install=INSTALL), "-F", "-c", self.folder / "dovecot.conf"]

    @property
    def url(self):
        return f"imap://127.0.0.1:{self.port}"


class Gitea(Unprivileged):
    READY = "Starting new Web server"

    def command(self):
        self.config = self.folder / "app.ini"
        self.config.write_text(f"""
            RUN_USER = {self.user.pw_name}
            WORK_PATH = {self.folder}
            [server]
            HTTP_ADDR = 127.0.0.1
            HTTP_PORT = {self.port}
            ROOT_URL = https://git.example.com/
            DISABLE_SSH = true
            OFFLINE_MODE = true
            [database]
            DB_TYPE = sqlite3
            SQLITE_JOURNAL_MODE = WAL
            SQLITE_TIMEOUT = 60000
            [security]
            INSTALL_LOCK = true
            DISABLE_GIT_HOOKS = true
            [oauth2]
            ENABLED = false
            [api]
            MAX_RESPONSE_ITEMS = 5
            [indexer]
            ISSUE_INDEXER_TYPE = db
            [queue]
            TYPE = channel
            [cron.update_checker]
            ENABLED = false
            [actions]
            ENABLED = false
            [packages]
            ENABLED = false
            [i18n]
            LANGS = en-US
            NAMES = English
            [log]
            logger.router.MODE =
        """)
        os.chown(self.config, self.user.pw_uid, self.user.pw_gid)
        return self._gitea("web")

    def _gitea(self, *arguments):
        gitea = program("gitea", install=INSTALL)
        return ["env", f"HOME={self.folder}", f"USER={self.user.pw_name}", gitea, "--config", self.config, *arguments]

    def start(self):
        super().start()
        self.url = f"http://127.0.0.1:{self.port}/api/v1"
        self.api = httpx.Client(base_url=self.url, timeout=60)
        wait_until(lambda: self.process.poll() is not None or self._answers(), "Gitea to listen")
        account = ["--username", "robot", "--password", "not-used-by-tests", "--email", "robot@example.com"]
        command = self._gitea("admin", "user", "create", *account, "--must-change-password=false", "--access-token")
        made = subprocess.run(command, capture_output=True, text=True, cwd=self.folder, **self.account)
        if self.process.poll() is not None or not (token := re.search(r"\b[0-9a-f]{40}\b", made.stdout)):
            self.stop()
            raise ServerDidNotStart(self.log.read_text() + made.stdout + made.stderr)
        self.token = token[0]
        self.api.headers["Authorization"] = f"token {self.token}"
        return self

    def _answers(self):
        try:
            return self.api.get("/version").is_success
        except httpx.TransportError:
            return False

    def new_repository(self, **options):
        made = self.api.post("/user/repos", json={"name": uuid.uuid4().hex[:8], "private": True, **options})
        return made.raise_for_status().json()["full_name"]
