//! This process's standard input and output.
//!
//! Tokio reads and writes them on other threads, which costs more than all the rest of a call. A
//! client gives its server pipes or sockets, and on Unix those are polled directly.

use tokio::io::{AsyncRead, AsyncWrite};

pub(super) type Reader = Box<dyn AsyncRead + Unpin>;
pub(super) type Writer = Box<dyn AsyncWrite + Unpin>;

pub(super) fn open() -> (Reader, Writer) {
    #[cfg(unix)]
    let (input, output) = (unix::input(), unix::output());
    #[cfg(not(unix))]
    let (input, output): (Option<Reader>, Option<Writer>) = (None, None);
    (
        input.unwrap_or_else(|| Box::new(tokio::io::stdin())),
        output.unwrap_or_else(|| Box::new(tokio::io::stdout())),
    )
}

#[cfg(unix)]
mod unix {
    use std::fs::File;
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::fs::{FileTypeExt, MetadataExt};

    use tokio::net::UnixStream;
    use tokio::net::unix::pipe;

    use super::{Reader, Writer};

    pub(super) fn input() -> Option<Reader> {
        let file = duplicate(std::io::stdin())?;
        Some(match socket(&file) {
            Some(socket) => Box::new(socket),
            None => Box::new(pipe::Receiver::from_file(file).ok()?),
        })
    }

    pub(super) fn output() -> Option<Writer> {
        let file = duplicate(std::io::stdout())?;
        // After `2>&1`, the server's standard error would stop blocking too, and its writes fail.
        let identity = |file: &File| file.metadata().ok().map(|it| (it.dev(), it.ino()));
        if identity(&file) == identity(&duplicate(std::io::stderr())?) {
            return None;
        }
        Some(match socket(&file) {
            Some(socket) => Box::new(socket),
            None => Box::new(pipe::Sender::from_file(file).ok()?),
        })
    }

    fn duplicate(stream: impl AsFd) -> Option<File> {
        stream.as_fd().try_clone_to_owned().ok().map(File::from)
    }

    fn socket(file: &File) -> Option<UnixStream> {
        file.metadata().ok().filter(|it| it.file_type().is_socket())?;
        let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file.try_clone().ok()?));
        socket.set_nonblocking(true).ok()?;
        UnixStream::from_std(socket).ok()
    }
}
