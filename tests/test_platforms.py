import errno
import os

import pytest

from knnrs import platforms
from knnrs.dedup.attributes import lacking_attributes
from other_systems import with_macos_attributes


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


def test_the_finders_tags_count_and_are_copied(tmp_path, monkeypatch):
    xattr = with_macos_attributes(monkeypatch)
    tagged, downloaded, plain = paths = [tmp_path / name for name in "abc"]
    for path in paths:
        path.touch()
    try:
        xattr.setxattr(str(tagged), "com.apple.metadata:_kMDItemUserTags", b"Red")
        xattr.setxattr(str(downloaded), "com.apple.metadata:kMDItemWhereFroms", b"https://example.org")
    except OSError:
        pytest.skip("no extended attributes here")
    assert lacking_attributes(tagged, plain) == ["the Finder's tags"]
    assert lacking_attributes(downloaded, plain) == []
    platforms.copy_extended_attributes(tagged, plain)
    assert lacking_attributes(tagged, plain) == []
