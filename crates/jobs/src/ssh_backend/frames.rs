//! What travels through ssh.

use std::io::{self, ErrorKind, Read, Write};

use parhive_core::model::Site;
use parhive_core::{Error, units};
use parhive_protocol::cluster::{Reply, RequestEnvelope};
use parhive_transport::{BODY_PIECE, LARGEST_FRAME, Payload, PayloadWriter};
use prost::Message;

/// A login may print anything before this line. The 1 is the version of what follows.
pub const GREETING: &[u8] = b"parhive-storage-1\n";

#[derive(prost::Message)]
pub struct Call {
    /// Its kind and storage.
    #[prost(message, required, tag = "1")]
    pub site: Site,
    /// With none, it asks only who the user is.
    #[prost(message, required, tag = "2")]
    pub request: RequestEnvelope,
}

#[derive(prost::Message)]
pub struct Answer {
    #[prost(message, required, tag = "1")]
    pub reply: Reply,
    #[prost(message, repeated, tag = "2")]
    pub warnings: Vec<Error>,
    #[prost(string, tag = "3")]
    pub user: String,
}

/// The two sizes, a message, and the bytes of a blob.
pub fn send(to: &mut impl Write, message: &impl Message, body: &[u8]) -> io::Result<()> {
    let sizes = [message.encoded_len(), body.len()].map(|size| (size as u64).to_le_bytes());
    to.write_all(&[sizes.as_flattened(), &message.encode_to_vec()].concat())?;
    to.write_all(body).and_then(|()| to.flush())
}

pub fn receive<T: Message + Default>(from: &mut impl Read) -> io::Result<(T, Payload)> {
    let (mut sizes, mut head, mut body) = ([[0; 8]; 2], Vec::new(), PayloadWriter::default());
    from.read_exact(sizes.as_flattened_mut())?;
    let [size, mut left] = sizes.map(u64::from_le_bytes);
    if size > LARGEST_FRAME as u64 {
        return Err(io::Error::other(format!("a message of {} is too large", units::size(size))));
    } else if from.take(size).read_to_end(&mut head)? as u64 != size {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    while left > 0 {
        let mut piece = vec![0; left.min(BODY_PIECE as u64) as usize];
        from.read_exact(&mut piece).and_then(|()| body.write(&piece))?;
        left -= piece.len() as u64;
    }
    Ok((T::decode(&head[..])?, body.finish()?))
}
