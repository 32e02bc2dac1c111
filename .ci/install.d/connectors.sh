#!/usr/bin/env bash
# The real systems that the connectors are tested against. Run as root; running it again does nothing.
set -euo pipefail

GITEA=1.25.5
MCP_FILESYSTEM=2026.8.31
MCP_GIT=2026.10.19
tools=/opt/rienda-tools

# Debian's release fixes the version of these.
missing=()
command -v dovecot >/dev/null || missing+=(dovecot-imapd)
command -v npm >/dev/null || missing+=(npm)
if ((${#missing[@]})); then
    # The tests start their own Dovecot on loopback. This file tells dpkg not to start the system's.
    if [[ ! -e /usr/sbin/policy-rc.d ]]; then
        trap 'rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
        chmod +x /usr/sbin/policy-rc.d
    fi
    apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes --option Acquire::Retries=3)
    "${apt[@]}" update
    "${apt[@]}" install --no-install-recommends "${missing[@]}"
    [[ ${missing[0]} != dovecot-imapd ]] || update-rc.d dovecot disable || true
fi

# provide FOLDER PROGRAM INSTALLER...: installs into the folder unless an earlier run finished, and links the program.
provide() {
    local folder=$tools/$1 program=$2
    shift 2
    for _ in 1 2 3; do
        [[ -e $folder/.installed ]] && break
        rm -rf "$folder"
        "$@" "$folder" && touch "$folder/.installed"
    done
    [[ -e $folder/.installed ]]
    ln -sf "$folder/$program" /usr/local/bin/
}

gitea() {
    # It would bring its own git, with Perl and more; Debian's serves.
    micromamba create --yes --quiet --no-deps --channel conda-forge --prefix "$1" "gitea=$GITEA"
}

mcp_filesystem() {
    npm install --prefix "$1" --no-audit --no-fund --ignore-scripts \
        "@modelcontextprotocol/server-filesystem@$MCP_FILESYSTEM"
}

mcp_git() {
    /usr/bin/python3 -m venv "$1" && "$1/bin/pip" install --quiet "mcp-server-git==$MCP_GIT"
}

mkdir -p "$tools"
provide "gitea-$GITEA" bin/gitea gitea
provide "mcp-filesystem-$MCP_FILESYSTEM" node_modules/.bin/mcp-server-filesystem mcp_filesystem
provide "mcp-git-$MCP_GIT" bin/mcp-server-git mcp_git
