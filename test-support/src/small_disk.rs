//! A real disk that is soon full, in a mount namespace of the test's own. It needs Linux.

use std::{
    env, fs,
    io::{self, Read},
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use tempfile::TempDir;

const MOUNT_POINT: &str = "SKILLSTACK_TEST_SMALL_DISK";

/// A file system of 1 MiB.
pub struct SmallDisk(PathBuf);

impl SmallDisk {
    /// Runs the calling test again in a process that has the disk, and gives `None` once that has
    /// passed. In that process it gives the disk.
    pub fn enter() -> Option<Self> {
        if let Some(folder) = env::var_os(MOUNT_POINT) {
            let disk = Self(folder.into());
            disk.mount("size=1m");
            return Some(disk);
        }
        let (folder, test) = (TempDir::new().expect("a folder"), thread::current());
        let output = Command::new("unshare")
            .args(["--user", "--map-root-user", "--mount"])
            .arg(env::current_exe().expect("the test program"))
            .args(["--include-ignored", "--exact", test.name().expect("the test's name")])
            .env(MOUNT_POINT, folder.path())
            .output()
            .expect("unshare runs");
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("ok. 1 passed"), "{report}{}", String::from_utf8_lossy(&output.stderr));
        None
    }

    /// Its top folder.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Takes all but this many bytes of the free space, in place of what the last call took.
    pub fn leave_free(&self, bytes: u64) {
        let mut filler = fs::File::create(self.0.join("filler")).expect("a file");
        let error = io::copy(&mut io::repeat(0).take(2 << 20), &mut filler).expect_err("a full disk");
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
        let size = filler.metadata().expect("its size").len();
        filler.set_len(size.saturating_sub(bytes)).expect("a shorter file");
    }

    /// From now on nobody can write to it, not even root.
    pub fn make_read_only(&self) {
        self.mount("remount,ro");
    }

    fn mount(&self, options: &str) {
        let status =
            Command::new("mount").args(["-t", "tmpfs", "-o", options, "tmpfs"]).arg(&self.0).status();
        assert!(status.expect("mount runs").success(), "cannot mount with {options}");
    }
}
