import errno
import os

import pytest

from knnrs import platforms


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot open a folder")
def test_a_share_need_not_sync_folders_but_a_failing_disk_is_reported(tmp_path, monkeypatch):
    codes = [errno.EIO, errno.ENOTSUP, errno.EINVAL]

    def fsync(descriptor):
        raise OSError(codes.pop(), "refused")

    monkeypatch.setattr(os, "fsync", fsync)
    platforms.sync_folder(tmp_path)
    platforms.sync_folder(tmp_path)
    with pytest.raises(OSError) as caught:
        platforms.sync_folder(tmp_path)
    assert caught.value.errno == errno.EIO
