//! Puts a file's data on the disk.

use std::fs::File;
use std::io;

pub fn sync(file: &File) -> io::Result<()> {
    let synced = file.sync_all();
    #[cfg(target_vendor = "apple")]
    let synced = apple::or_fsync(synced, file);
    synced
}

/// On macOS `sync_all` is `F_FULLFSYNC`, which some file systems refuse though they do `fsync`.
#[cfg(any(target_vendor = "apple", all(test, unix)))]
mod apple {
    use std::ffi::c_int;
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;

    /// `ENOTSUP` from SMB and NTFS, `EINVAL` from WebDAV and FUSE, and `ENOTTY` from ZFS.
    const REFUSALS: [i32; 3] = [45, 22, 25];

    unsafe extern "C" {
        // Safe, since it takes no pointer and answers a bad descriptor with an error.
        safe fn fsync(descriptor: c_int) -> c_int;
    }

    pub fn or_fsync(full_sync: io::Result<()>, file: &File) -> io::Result<()> {
        match full_sync {
            Err(error) if error.raw_os_error().is_some_and(|code| REFUSALS.contains(&code)) => {
                if fsync(file.as_raw_fd()) == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
            }
            other => other,
        }
    }

    #[test]
    fn a_share_gets_a_plain_fsync_and_a_full_disk_is_reported() {
        const ENOSPC: i32 = 28;
        let file = tempfile::tempfile().unwrap();
        let after = |code| or_fsync(Err(io::Error::from_raw_os_error(code)), &file);
        assert!(REFUSALS.into_iter().all(|code| after(code).is_ok()));
        assert_eq!(after(ENOSPC).unwrap_err().raw_os_error(), Some(ENOSPC));
    }
}
