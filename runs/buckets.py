"""Artifacts on S3, or on any server that speaks it."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured

try:
    from boto3.s3.transfer import TransferConfig
    from botocore.config import Config
    from storages.backends.s3 import S3Storage
except ImportError as error:
    raise ImproperlyConfigured("Keeping artifacts on S3 needs the s3 extra: pip install 'rienda[s3]'.") from error


class BucketStorage(S3Storage):
    """django-storages' backend, with bounded memory and bounded waits.

    Left alone, it keeps a whole download in memory, and ten parts of an upload.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.file_overwrite = True
        self.max_memory_size = 1024 * 1024
        self.transfer_config = TransferConfig(use_threads=False, preferred_transfer_client="classic")
        patience = Config(connect_timeout=5, read_timeout=60, retries={"mode": "standard", "total_max_attempts": 3})
        self.client_config: Config = patience.merge(self.client_config)
