//! A temporary folder for each test. It limits the memory and time of the test's processes, and fails
//! the test if one is left running.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};

/// A process that runs for longer is taken to hang. An emulated one needs more.
static TIMEOUT: LazyLock<Duration> = LazyLock::new(|| {
    Duration::from_secs(std::env::var("PARHIVE_TEST_TIMEOUT").map_or(600, |it| it.parse().unwrap()))
});
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(200);
const MEMORY_LIMIT: u64 = 16 << 30;
const SANITIZER_LOG: &str = "sanitizer";
pub const LOAD: &str = "pkg load parhive; warning('error', 'parhive:parfor:serial'); \
                        warning('off', 'parhive:pool:oversubscribed');";

/// Set in each command, or a busy machine would add remarks to the output that tests compare.
pub const EXPLAIN_AFTER: &str = "PARHIVE_EXPLAIN_AFTER";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn from_make(variable: &str) -> PathBuf {
    std::env::var_os(variable).expect("run these tests with `make test`").into()
}

/// Polls `condition`, less often as the wait goes on: many conditions start a process or read all of
/// `/proc`, and would take the CPU from the work that they wait for.
pub fn comes_true(within: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        let waited = began.elapsed();
        if waited > within {
            return false;
        }
        std::thread::sleep((waited / 10).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL));
    }
    true
}

pub fn all_processes() -> Vec<u32> {
    let all = fs::read_dir("/proc").unwrap();
    all.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}

/// The process's arguments, with spaces between them.
pub fn command_line(pid: u32) -> String {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).replace('\0', " ")
}

pub fn kill(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).ok();
}

/// Under `nohup` or a script's `&`, the tests' processes would inherit these signals as ignored.
fn restore_terminal_signals() -> std::io::Result<()> {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: restoring a default action installs no handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    Ok(())
}

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let inherited = std::env::vars_os().map(|(name, _)| name);
        let changes_defaults = |name: &str| {
            ["XDG_", "SLURM_", "PARHIVE_CLUSTER"].iter().any(|it| name.starts_with(it))
        };
        for name in inherited.filter(|name| changes_defaults(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command
            .current_dir(self.0.path())
            .env("HOME", from_make("PARHIVE_TEST_HOME"))
            .env("PARHIVE_HOME", self.path("state"))
            .env("PARHIVE_SITE", self.path("site"))
            .env("PARHIVE_DISCOVERY", "off")
            .env(EXPLAIN_AFTER, TIMEOUT.as_secs().to_string())
            .env("PARHIVE_TEST_MARK", self.0.path())
            .env("TMPDIR", self.0.path())
            .stdin(Stdio::null());
        // SAFETY: the function only makes system calls.
        unsafe { command.pre_exec(restore_terminal_signals) };
        if let Some(sanitizer) = std::env::var_os("PARHIVE_TEST_PRELOAD") {
            // The sanitizer reserves terabytes, so it enforces the memory limit itself. A worker's
            // death need not fail a test, so reports go to files that `drop` checks.
            let options = format!(
                "detect_leaks=0:allocator_may_return_null=1:hard_rss_limit_mb={}:log_path={}",
                MEMORY_LIMIT >> 20,
                self.path(SANITIZER_LOG).display()
            );
            command.env("LD_PRELOAD", sanitizer).env("ASAN_OPTIONS", options);
            return command;
        }
        let limit = Rlimit { current: Some(MEMORY_LIMIT), maximum: Some(MEMORY_LIMIT) };
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Data, limit)?)) };
        command
    }

    /// Octave, behind a `wrapper` such as `taskset 1`.
    pub fn octave_under(&self, wrapper: &[&str]) -> Command {
        let mut command = self.command("env");
        command.args(wrapper).arg(from_make("OCTAVE")).args(["--norc", "--no-history", "--quiet"]);
        command
    }

    pub fn octave(&self) -> Command {
        self.octave_under(&[])
    }

    /// Octave with the package loaded, running `code`.
    pub fn eval(&self, code: &str) -> Command {
        let mut command = self.octave();
        command.arg("--eval").arg(format!("{LOAD} {code}"));
        command
    }

    pub fn parhive(&self) -> Command {
        self.command(from_make("PARHIVE_TEST_HOME").join("bin/parhive"))
    }

    /// The living processes that this sandbox's commands started.
    pub fn processes(&self) -> Vec<u32> {
        let mark = format!("PARHIVE_TEST_MARK={}\0", self.0.path().display());
        let pids = all_processes().into_iter();
        let environment = |pid: &u32| fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        pids.filter(|pid| String::from_utf8_lossy(&environment(pid)).contains(&mark)).collect()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let all_gone = comes_true(Duration::from_secs(5), || self.processes().is_empty());
        let left = self.processes();
        left.iter().for_each(|&pid| kill(pid, Signal::KILL));
        assert!(all_gone || std::thread::panicking(), "processes {left:?} were left running");
        let files = fs::read_dir(self.0.path()).unwrap().flatten();
        for log in files.filter(|it| it.file_name().to_string_lossy().starts_with(SANITIZER_LOG)) {
            let report = fs::read_to_string(log.path()).unwrap();
            println!("{report}");
            assert!(!report.contains("ERROR") || std::thread::panicking());
        }
    }
}

/// A process whose stdout and stderr go to one file.
pub struct Running {
    pub child: Child,
    log: tempfile::NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let file = File::options().append(true).open(&log).unwrap();
        let child = command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        Self { child, log }
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into()
    }

    pub fn wait_for(&mut self, text: &str) {
        comes_true(*TIMEOUT, || {
            self.output().contains(text) || self.child.try_wait().unwrap().is_some()
        });
        assert!(self.output().contains(text), "no '{text}' in:\n{}", self.output());
    }

    pub fn finish(mut self) -> (ExitStatus, String) {
        let ended = comes_true(*TIMEOUT, || self.child.try_wait().unwrap().is_some());
        assert!(ended, "the process hangs, after:\n{}", self.output());
        (self.child.wait().unwrap(), self.output())
    }

    #[track_caller]
    pub fn succeed(self) -> String {
        let (status, output) = self.finish();
        assert!(status.success(), "{status}:\n{output}");
        // Octave 7 says this as it exits, with or without the package.
        output.replace("error: ignoring const execution_exception& while preparing to exit\n", "")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// The output of a command that must succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    Running::start(command).succeed()
}
