//! The ranks that `mpirun` started.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use ::mpi::Threading;
use ::mpi::collective::SystemOperation;
use ::mpi::environment::Universe;
use ::mpi::topology::SimpleCommunicator;
use ::mpi::traits::{Communicator as _, CommunicatorCollectives as _, Root as _};
use tripod::__private::cores;

use super::{Ranks, buckets};
use crate::{Error, Result, host_memory};

/// MPI counts elements in an `i32`, and a sum needs a copy of its input, so exchanges go in chunks
/// of this size, which is that of a full bucket of gradients.
const CHUNK_LEN: usize = 1 << buckets::MAX_LEN_LOG2;

thread_local! {
    /// Keeps MPI running until the thread or the process exits. Finalising waits for every rank, so
    /// each has then printed its error. `mpirun` kills them all as soon as one exits with a failure.
    static UNTIL_EXIT: Cell<Option<Rc<Universe>>> = const { Cell::new(None) };
}

/// This process's place among those that `mpirun` started. Without `mpirun` it is the only rank.
///
/// Dropping it waits until every rank has dropped its own. Whatever the others try to exchange
/// meanwhile is an error, so a rank that fails or panics does not leave them hanging.
///
/// ```no_run
/// use tripod_tensor::Device;
/// use tripod_tensor::train::Mpi;
///
/// let mpi = Mpi::init()?;
/// let device = Device::open(&format!("cuda:{}", mpi.local_rank()))?;
/// # Ok::<(), tripod_tensor::Error>(())
/// ```
pub struct Mpi {
    /// An `Rc` is not `Send`, and MPI is called only from the thread that started it.
    universe: Rc<Universe>,
    local_rank: usize,
    local_size: usize,
    /// Whether the last sum was not finite. All the ranks then fail at once, and so stay in step.
    has_diverged: AtomicBool,
}

/// What the ranks are about to do.
#[derive(Clone, Copy)]
enum Intent {
    Leave,
    Start,
    Sum { length: usize },
    Broadcast,
}

impl Intent {
    fn code(self) -> u64 {
        match self {
            Self::Leave => 0,
            Self::Start => 1,
            Self::Broadcast => 2,
            Self::Sum { length } => 3 + length as u64,
        }
    }
}

impl Mpi {
    /// Starts MPI, which a process can do once, and shares this machine's cores among its ranks.
    ///
    /// Call it before opening a device or starting a thread. It undoes the binding that Open MPI
    /// gives a rank by default, and a CPU device then has a thread for each core of this rank's
    /// share. A binding or a thread count that you chose is kept.
    pub fn init() -> Result<Self> {
        let (universe, granted) = ::mpi::initialize_with_threading(Threading::Funneled)
            .ok_or_else(|| Error::ranks("MPI has already been started in this process"))?;
        let mut mpi = Self {
            universe: Rc::new(universe),
            local_rank: 0,
            local_size: 1,
            has_diverged: false.into(),
        };
        if granted < Threading::Funneled {
            return Err(Error::ranks(
                "the MPI library granted only MPI_THREAD_SINGLE, and Tripod's threads need \
                 MPI_THREAD_FUNNELED; use a build of it that supports threads",
            ));
        }
        mpi.agree(Intent::Start)?;
        let world = mpi.universe.world();
        let machine = world.split_shared(world.rank());
        (mpi.local_rank, mpi.local_size) = (machine.rank() as usize, machine.size() as usize);
        #[cfg(unix)]
        super::binding::undo_default();
        share_cores(&machine);
        Ok(mpi)
    }

    /// This process's number among the ranks on its machine, from 0. Use it to choose a GPU.
    pub fn local_rank(&self) -> usize {
        self.local_rank
    }

    /// How many ranks are on this machine.
    pub fn local_size(&self) -> usize {
        self.local_size
    }

    /// Gathers every rank's intent. Each exchange starts with this, so a rank waits for the others
    /// only here, where one that is leaving can answer it.
    fn announce(&self, intent: Intent) -> Vec<u64> {
        let mut codes = vec![0; self.size()];
        let world = self.universe.world();
        world.all_gather_into(&intent.code(), &mut codes[..]);
        if codes.iter().any(|&code| code != intent.code()) {
            self.stay_until_exit();
        }
        codes
    }

    fn stay_until_exit(&self) {
        let _ = UNTIL_EXIT.try_with(|it| it.set(Some(self.universe.clone())));
    }

    fn agree(&self, intent: Intent) -> Result<()> {
        let codes = self.announce(intent);
        if let Some(rank) = codes.iter().position(|&it| it == Intent::Leave.code()) {
            return Err(Error::ranks(format!(
                "rank {rank} has stopped; see its own error"
            )));
        }
        match codes.iter().position(|&it| it != intent.code()) {
            None => Ok(()),
            Some(rank) => Err(Error::ranks(format!(
                "ranks {} and {rank} are out of step; give them the same model, losses and options",
                self.rank()
            ))),
        }
    }
}

/// Gives this rank's CPU devices their share of the cores that the ranks on `machine` may use.
fn share_cores(machine: &SimpleCommunicator) {
    let (size, available) = (machine.size() as usize, cores::available());
    let own = cores::affinity(0).unwrap_or_else(|| (0..available).collect());
    let mask = Vec::from_iter((0..cores::MAX_CORES).map(|core| own.contains(&core)));
    let mut masks = vec![false; size * mask.len()];
    machine.all_gather_into(&mask[..], &mut masks[..]);
    let list = |mask: &[bool]| Vec::from_iter((0..mask.len()).filter(|&core| mask[core]));
    let allowed = Vec::from_iter(masks.chunks(mask.len()).map(list));
    // Having fewer cores than the affinity allows means a cgroup's quota, which the ranks share.
    let quota = match available < own.len() {
        true => available,
        false => usize::MAX,
    };
    cores::set_share(cores::share_out(&allowed, quota)[machine.rank() as usize]);
}

impl Ranks for Mpi {
    fn rank(&self) -> usize {
        self.universe.world().rank() as usize
    }

    fn size(&self) -> usize {
        self.universe.world().size() as usize
    }

    fn sum(&self, values: &mut [f32]) -> Result<()> {
        let (length, world, mut own) = (values.len(), self.universe.world(), Vec::new());
        host_memory::reserve(&mut own, length.min(CHUNK_LEN))?;
        self.agree(Intent::Sum { length })?;
        for piece in values.chunks_mut(CHUNK_LEN) {
            piece.clone_into(&mut own);
            world.all_reduce_into(&own[..], piece, SystemOperation::sum());
        }
        let has_diverged = values.iter().fold(false, |any, it| any | !it.is_finite());
        self.has_diverged.store(has_diverged, Ordering::Relaxed);
        Ok(())
    }

    fn broadcast(&self, bytes: &mut Vec<u8>) -> Result<()> {
        self.agree(Intent::Broadcast)?;
        let world = self.universe.world();
        let (first, mut length) = (world.process_at_rank(0), bytes.len() as u64);
        first.broadcast_into(&mut length);
        host_memory::reserve(bytes, (length as usize).saturating_sub(bytes.len()))?;
        // The others must hear if this rank had no room.
        self.agree(Intent::Broadcast)?;
        bytes.resize(length as usize, 0);
        for piece in bytes.chunks_mut(CHUNK_LEN) {
            first.broadcast_into(piece);
        }
        Ok(())
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if *self.has_diverged.get_mut() {
            self.stay_until_exit();
        }
        let stays = |&code: &u64| code != Intent::Leave.code();
        while self.announce(Intent::Leave).iter().any(stays) {}
    }
}

impl fmt::Debug for Mpi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mpi(rank {} of {})", self.rank(), self.size())
    }
}
