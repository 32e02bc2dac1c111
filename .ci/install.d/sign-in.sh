#!/usr/bin/env bash
# The OpenID Connect provider that single sign-on is tested against. Run as root; running it again does nothing.
set -euo pipefail

VERSION=0.3.4
# Newer releases lack an attribute that the provider uses.
AUTHLIB=1.6.12
# Its dependencies are not Rienda's, so it gets an environment of its own.
folder=/opt/rienda-tools/oidc-provider-mock-$VERSION-$AUTHLIB

for _ in 1 2 3; do
    [[ -e $folder/.installed ]] && break
    rm -rf "$folder"
    /usr/bin/python3 -m venv "$folder" &&
        "$folder/bin/pip" install --quiet "oidc-provider-mock==$VERSION" "authlib==$AUTHLIB" &&
        touch "$folder/.installed"
done
[[ -e $folder/.installed ]]
ln -sf "$folder/bin/oidc-provider-mock" /usr/local/bin/
