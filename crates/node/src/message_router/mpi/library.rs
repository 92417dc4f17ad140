//! The few calls that parhive makes to the system's MPI, which is loaded on demand. Handles are
//! integers in MPICH and its derivatives, and pointers in Open MPI. Either is passed in one
//! register. An MPI error ends all ranks.

use std::ffi::{c_int, c_void};
use std::ptr;

use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_NOW};
use parhive_core::{ErrorId, Result, fail};

type Handle = usize;
/// Larger than either library's, and as strictly aligned.
type Status = [u64; 8];

const THREAD_FUNNELED: c_int = 1;

/// A send that is under way. Its bytes must stay until it is done.
pub struct Request(Handle);

pub struct Library {
    world: Handle,
    byte: Handle,
    any_source: c_int,
    /// The index of `MPI_SOURCE` among the integers of a status.
    source_place: usize,
    start_send:
        unsafe extern "C" fn(*const u8, c_int, Handle, c_int, c_int, Handle, *mut Handle) -> c_int,
    test: unsafe extern "C" fn(*mut Handle, *mut c_int, *mut Status) -> c_int,
    probe: unsafe extern "C" fn(c_int, c_int, Handle, *mut c_int, *mut Status) -> c_int,
    count: unsafe extern "C" fn(*const Status, Handle, *mut c_int) -> c_int,
    receive:
        unsafe extern "C" fn(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Status) -> c_int,
    gather: unsafe extern "C" fn(*const u8, c_int, Handle, *mut u8, c_int, Handle, Handle) -> c_int,
    finalize: unsafe extern "C" fn() -> c_int,
    pub rank: usize,
    pub size: usize,
}

impl Library {
    /// Joins the other ranks. Only this thread may use the result.
    pub fn start(names: &[String]) -> Result<Self> {
        let mut causes = Vec::new();
        for name in names {
            // SAFETY: the user has named an MPI library, whose calls have these standard forms.
            match unsafe { Self::load(name) } {
                Ok(library) => return Ok(library),
                Err(cause) => causes.push(cause.to_string()),
            }
        }
        fail!(
            ErrorId::MpiMissing,
            "the cluster's Transport is 'mpi', and no MPI library can be loaded ({}). Load MPI in \
             the SetupLines, name its library in MpiLibrary, or set Transport to 'tcp'.",
            causes.join("; ")
        )
    }

    unsafe fn load(name: &str) -> std::result::Result<Self, libloading::Error> {
        type Query = unsafe extern "C" fn(Handle, *mut c_int) -> c_int;
        type Init = unsafe extern "C" fn(*mut c_void, *mut c_void, c_int, *mut c_int) -> c_int;
        // SAFETY: as the caller promises. The library is never unloaded.
        unsafe {
            // Open MPI's plugins need its symbols.
            let file = std::mem::ManuallyDrop::new(unix::Library::open(
                Some(name),
                RTLD_NOW | RTLD_GLOBAL,
            )?);
            let address =
                |name: &[u8]| file.get::<*mut c_void>(name).map(|it| it.into_raw() as Handle);
            let (world, byte, any_source, source_place) = match address(b"ompi_mpi_comm_world") {
                Ok(world) => (world, address(b"ompi_mpi_byte")?, -1, 0),
                Err(_) => (0x4400_0000, 0x4c00_010d, -2, 2),
            };
            let library = Self {
                world,
                byte,
                any_source,
                source_place,
                start_send: *file.get(b"MPI_Isend")?,
                test: *file.get(b"MPI_Test")?,
                probe: *file.get(b"MPI_Iprobe")?,
                count: *file.get(b"MPI_Get_count")?,
                receive: *file.get(b"MPI_Recv")?,
                gather: *file.get(b"MPI_Allgather")?,
                finalize: *file.get(b"MPI_Finalize")?,
                rank: 0,
                size: 0,
            };
            let (mut rank, mut size) = (0, 0);
            file.get::<Init>(b"MPI_Init_thread")?(
                ptr::null_mut(),
                ptr::null_mut(),
                THREAD_FUNNELED,
                &mut 0,
            );
            file.get::<Query>(b"MPI_Comm_rank")?(world, &mut rank);
            file.get::<Query>(b"MPI_Comm_size")?(world, &mut size);
            Ok(Self { rank: rank as usize, size: size as usize, ..library })
        }
    }

    /// Every rank's `own`, by rank.
    pub fn gather(&self, own: u32) -> Vec<u32> {
        let mut all = vec![0_u32; self.size];
        let (from, to) = (ptr::from_ref(&own).cast(), all.as_mut_ptr().cast());
        // SAFETY: `all` has four bytes for each rank.
        unsafe { (self.gather)(from, 4, self.byte, to, 4, self.byte, self.world) };
        all
    }

    /// # Safety
    /// The `bytes`, of which there are fewer than 2^31, must stay until the request is done.
    pub unsafe fn start_send(&self, bytes: &[u8], rank: usize, tag: c_int) -> Request {
        let (mut request, count) = (0, bytes.len() as c_int);
        // SAFETY: as the caller promises.
        unsafe {
            (self.start_send)(
                bytes.as_ptr(),
                count,
                self.byte,
                rank as c_int,
                tag,
                self.world,
                &mut request,
            )
        };
        Request(request)
    }

    pub fn is_done(&self, request: &mut Request) -> bool {
        let mut flag = 0;
        // SAFETY: the request is this library's, and becomes a null one when it is done.
        unsafe { (self.test)(&mut request.0, &mut flag, &mut Status::default()) };
        flag != 0
    }

    /// The sender and size of a message with this tag that has arrived.
    pub fn probe(&self, tag: c_int) -> Option<(usize, usize)> {
        let (mut flag, mut count, mut status) = (0, 0, Status::default());
        // SAFETY: the status is large enough, and is read only once it has been filled.
        unsafe {
            (self.probe)(self.any_source, tag, self.world, &mut flag, &mut status);
            (flag != 0).then(|| {
                (self.count)(&status, self.byte, &mut count);
                (*status.as_ptr().cast::<c_int>().add(self.source_place) as usize, count as usize)
            })
        }
    }

    pub fn receive(&self, bytes: &mut [u8], rank: usize, tag: c_int) {
        let (to, count) = (bytes.as_mut_ptr(), bytes.len() as c_int);
        // SAFETY: it writes at most `count` bytes.
        unsafe {
            (self.receive)(
                to,
                count,
                self.byte,
                rank as c_int,
                tag,
                self.world,
                &mut Status::default(),
            )
        };
    }

    pub fn finish(self) {
        // SAFETY: nothing uses the library after this.
        unsafe { (self.finalize)() };
    }
}
