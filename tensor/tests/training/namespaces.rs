//! Two ranks on two machines, which are network namespaces that only TCP over a veth pair joins.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::process::Command;
use std::time::Duration;

use signal_hook::consts::SIGKILL;
use tempfile::{TempDir, tempdir};

use crate::job::{Ended, Fault, Job, serve, this_binary};

/// They exist only inside the namespaces, which have no route out.
const ADDRESSES: [&str; 2] = ["10.77.0.1", "10.77.0.2"];
const INTERFACE: &str = "veth0";

/// The namespaces, which dropping this removes.
struct Machines {
    names: Vec<String>,
    /// Holds the script that stands in for ssh.
    folder: TempDir,
}

fn ip(arguments: &str) -> String {
    let mut command = Command::new("ip");
    let output = command.args(arguments.split_whitespace()).output();
    let output = output.expect("install Debian's iproute2");
    let problem = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "ip {arguments}: {problem}");
    String::from_utf8(output.stdout).unwrap()
}

impl Machines {
    fn new() -> Self {
        let (names, folder) = (Vec::new(), tempdir().unwrap());
        let mut machines = Self { names, folder };
        let [first, second] = [0, 1].map(|at| format!("tripod-{}-{at}", std::process::id()));
        for name in [&first, &second] {
            ip(&format!("netns add {name}"));
            machines.names.push(name.clone());
        }
        ip(&format!(
            "-n {first} link add {INTERFACE} type veth peer name {INTERFACE} netns {second}"
        ));
        for (name, address) in machines.names.iter().zip(ADDRESSES) {
            ip(&format!(
                "-n {name} address add {address}/24 dev {INTERFACE}"
            ));
            ip(&format!("-n {name} link set {INTERFACE} up"));
            ip(&format!("-n {name} link set lo up"));
        }
        // MPI tells machines apart by their host names too.
        let script = format!(
            "#!/bin/sh\nshift\n\
             exec ip netns exec {second} unshare --uts sh -c \"hostname {second}; $*\"\n"
        );
        let path = machines.folder.path().join("enter");
        fs::write(&path, script).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        machines
    }

    fn run(&self, job: &Job) -> Ended {
        let options = format!(
            "netns exec {} mpirun -n 2 --host {} --timeout 120 --allow-run-as-root \
             --mca plm rsh --mca pml ob1 --mca btl self,tcp --mca mpi_yield_when_idle 1 \
             --mca oob_tcp_if_include {INTERFACE} --mca btl_tcp_if_include {INTERFACE} \
             -x TRIPOD_TEST_JOB --mca plm_rsh_agent",
            self.names[0],
            ADDRESSES.join(",")
        );
        let mut command = Command::new("ip");
        command.args(options.split_whitespace());
        command
            .arg(self.folder.path().join("enter"))
            .arg(this_binary());
        let ended = job.with(|job| job.uses_mpi = true).run_by(&mut command);
        println!("{}\n{}", ended.said, ended.status);
        assert!(!ended.said.contains("time limit"), "a rank hung");
        // The second machine's daemon may outlive `mpirun` by a moment.
        let is_empty = |_| {
            std::thread::sleep(Duration::from_millis(100));
            self.names.iter().all(|name| processes(name).is_empty())
        };
        assert!((0..300).any(is_empty), "a process is still running");
        ended
    }
}

fn processes(namespace: &str) -> String {
    ip(&format!("netns pids {namespace}"))
}

impl Drop for Machines {
    fn drop(&mut self) {
        for name in &self.names {
            // Only a failed test leaves a process, and nothing else runs in its namespaces.
            let script = "ip netns pids $0 | xargs -r kill -KILL; ip netns delete $0";
            let _ = Command::new("sh").args(["-c", script, name]).status();
        }
    }
}

#[test]
#[ignore = "makes network namespaces, which needs root"]
fn two_machines_match_one_process_and_resume_after_either_rank_is_killed() {
    serve();
    let (machines, folder) = (Machines::new(), tempdir().unwrap());
    let job = |name| Job::new(folder.path().join(name)).with(|job| job.has_state = false);
    let (unbroken, alone) = (job("unbroken"), job("alone").with(|it| it.batch_size *= 2));
    let places = ["rank 0 is 0 of 1", "rank 1 is 0 of 1"];
    machines.run(&unbroken).is(true, &places);
    alone.run().unwrap();
    unbroken.assert_close_to(&alone);

    for (name, rank) in [("first killed", 0), ("second killed", 1)] {
        let broken = job(name).with(|job| job.fault_on_rank_0 = rank == 0);
        let ended = machines.run(&broken.with_fault(8, Fault::Signals(vec![SIGKILL])));
        let ended = ended.is(false, &[&format!("process rank {rank} "), "signal 9"]);
        assert!(!ended.said.contains(" at step "), "a rank ended as if well");
        machines.run(&broken).is(true, &["resuming from step 6"]);
        broken.assert_same_bits(&unbroken);
    }
}
