#!/usr/bin/env bash
# The S3 server that artifact storage is tested against. Run as root; running it again does nothing.
set -euo pipefail

MINIO=2025.01.20.14.49.07
folder=/opt/rienda-tools/minio-$MINIO

for _ in 1 2 3; do
    [[ -e $folder/.installed ]] && break
    rm -rf "$folder"
    micromamba create --yes --quiet --channel conda-forge --prefix "$folder" "minio-server=$MINIO" && touch "$folder/.installed"
done
[[ -e $folder/.installed ]]
ln -sf "$folder/bin/minio" /usr/local/bin/
