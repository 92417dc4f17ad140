//! TLS 1.3 with one self-signed certificate for each job manager, which its peers pin.

use std::io;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls13_signature,
};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    ClientConfig, DigitallySignedStruct, Error, PeerIncompatible, ServerConfig, SignatureScheme,
};
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};

pub use crate::proto::Certificate;
use crate::{Channel, Credential};

const SUBJECT: &str = "parhive";

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

impl Certificate {
    pub fn generate() -> io::Result<Self> {
        let made =
            rcgen::generate_simple_self_signed([SUBJECT.into()]).map_err(io::Error::other)?;
        Ok(Self { der: made.cert.der().to_vec(), key: made.signing_key.serialize_der() })
    }

    pub fn fingerprint(&self) -> Vec<u8> {
        blake3::hash(&self.der).as_bytes().into()
    }

    pub fn acceptor(&self) -> io::Result<Acceptor> {
        let key = PrivateKeyDer::Pkcs8(self.key.clone().into());
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(vec![self.der.clone().into()], key);
        Ok(Acceptor(Arc::new(config.map_err(io::Error::other)?).into()))
    }
}

#[derive(Clone)]
pub struct Acceptor(TlsAcceptor);

impl Acceptor {
    /// Reads only the peer's credential, which has a fixed size.
    pub async fn accept(&self, socket: TcpStream) -> io::Result<(Channel, Credential)> {
        socket.set_nodelay(true)?;
        let mut stream = TlsStream::from(self.0.accept(socket).await?);
        let credential = Credential::read(&mut stream).await?;
        Ok((Channel::new(stream), credential))
    }
}

/// Accepts only a server whose certificate has this `fingerprint`.
pub async fn connect(address: &str, fingerprint: &[u8]) -> io::Result<TlsStream<TcpStream>> {
    let algorithms = provider().signature_verification_algorithms;
    let pin = Arc::new(PinnedCertificate { fingerprint: fingerprint.into(), algorithms });
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(pin);
    let connector = TlsConnector::from(Arc::new(config.with_no_client_auth()));
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let name = ServerName::try_from(SUBJECT).map_err(io::Error::other)?;
    Ok(connector.connect(name, socket).await?.into())
}

#[derive(Debug)]
struct PinnedCertificate {
    fingerprint: Vec<u8>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for PinnedCertificate {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match blake3::hash(certificate) == self.fingerprint[..] {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(Error::General("another job manager answers there".into())),
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
