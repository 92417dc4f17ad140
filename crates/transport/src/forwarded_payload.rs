//! A payload on its way through a process that does not look inside it.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::{BLOB_PIECE_BYTES, Payload, PayloadView};

/// A larger payload is read from its descriptor instead. A node carries the values of all its
/// workers, and may have no more address space than one of them.
const MAX_MAPPED: u64 = usize::MAX as u64 / 256;

pub enum ForwardedPayload {
    Viewed(PayloadView),
    /// The shared memory, and its size.
    Unmapped(File, u64),
}

impl Default for ForwardedPayload {
    fn default() -> Self {
        Self::Viewed(PayloadView::default())
    }
}

impl ForwardedPayload {
    /// Any number of these may wait, so one keeps its descriptor only if it cannot be mapped.
    pub fn new(payload: Payload) -> Self {
        let size = payload.size();
        match payload {
            Payload::Inline(bytes) => Self::Viewed(PayloadView::Owned(bytes)),
            Payload::Shared(file) if size > MAX_MAPPED => Self::Unmapped(file, size),
            Payload::Shared(file) => {
                PayloadView::map(&file).map_or(Self::Unmapped(file, size), Self::Viewed)
            }
        }
    }

    /// As [`Payload::into_lasting_view`].
    pub fn lasting(self) -> Self {
        match self {
            Self::Viewed(view) => Self::Viewed(view.lasting()),
            unmapped => unmapped,
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Viewed(view) => view.len() as u64,
            Self::Unmapped(_, size) => *size,
        }
    }

    /// The content, in pieces that each fit a frame.
    pub fn pieces(&self) -> impl Iterator<Item = io::Result<Cow<'_, [u8]>>> {
        let starts =
            (0..self.size().div_ceil(BLOB_PIECE_BYTES as u64)).map(|k| k * BLOB_PIECE_BYTES as u64);
        starts.map(|start| {
            let length = (self.size() - start).min(BLOB_PIECE_BYTES as u64) as usize;
            match self {
                Self::Viewed(view) => Ok(view[start as usize..][..length].into()),
                Self::Unmapped(file, _) => {
                    let mut piece = vec![0; length];
                    file.read_exact_at(&mut piece, start).map(|()| piece.into())
                }
            }
        })
    }

    pub fn digest(&self) -> io::Result<blake3::Hash> {
        let mut hasher = blake3::Hasher::new();
        for piece in self.pieces() {
            hasher.update(&piece?);
        }
        Ok(hasher.finalize())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_gives_the_same_bytes_whether_mapped_or_not() {
        for size in [BLOB_PIECE_BYTES - 1, BLOB_PIECE_BYTES, 2 * BLOB_PIECE_BYTES + 1] {
            let bytes: Vec<_> = (0..size).map(|k| (k % 251) as u8).collect();
            let payload = Payload::from_bytes(&bytes).unwrap();
            let Ok(Payload::Shared(file)) = payload.try_clone() else { panic!("it is inline") };
            for transit in
                [ForwardedPayload::new(payload), ForwardedPayload::Unmapped(file, size as u64)]
            {
                assert!(
                    transit.pieces().collect::<io::Result<Vec<_>>>().unwrap().concat() == bytes
                );
                assert_eq!(transit.digest().unwrap(), blake3::hash(&bytes));
            }
        }
    }
}
