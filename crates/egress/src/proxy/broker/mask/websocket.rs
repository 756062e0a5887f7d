//! Masking keys in what a WebSocket server sends (RFC 6455).

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::{Echo, EchoStream};

const FINAL: u8 = 0x80;
const EXTENSION_BITS: u8 = 0x70;
const OPCODE: u8 = 0x0f;
const CONTROL: u8 = 0x08;
const CONTINUATION: u8 = 0;
const MASKED: u8 = 0x80;
const MAX_CONTROL_BYTES: usize = 125;
/// A longer frame is passed on in fragments, which the protocol lets an intermediary do.
const MAX_PIECE_BYTES: u64 = 64 * 1024;

pub(in crate::proxy) async fn carry(
    client: impl AsyncRead + AsyncWrite,
    server: impl AsyncRead + AsyncWrite,
    echo: &Arc<Echo>,
) -> io::Result<()> {
    let (mut from_client, mut to_client) = tokio::io::split(client);
    let (from_server, mut to_server) = tokio::io::split(server);
    let up = async {
        tokio::io::copy(&mut from_client, &mut to_server).await?;
        to_server.shutdown().await
    };
    let down = async {
        swap_frames(BufReader::new(from_server), &mut to_client, echo).await?;
        to_client.shutdown().await
    };
    tokio::try_join!(up, down).map(drop)
}

async fn swap_frames(
    mut from: impl AsyncRead + Unpin,
    to: &mut (impl AsyncWrite + Unpin),
    echo: &Arc<Echo>,
) -> io::Result<()> {
    let mut message = EchoStream::new(echo);
    let mut first = [0];
    while from.read(&mut first).await? == 1 {
        let (first, second) = (first[0], from.read_u8().await?);
        // A masked or compressed frame could hide a key. No server may send one here.
        if first & EXTENSION_BITS != 0 || second & MASKED != 0 {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut left = match second {
            126 => from.read_u16().await?.into(),
            127 => from.read_u64().await?,
            short => short.into(),
        };
        if first & CONTROL != 0 {
            if left > MAX_CONTROL_BYTES as u64 {
                return Err(io::ErrorKind::InvalidData.into());
            }
            let payload = read_piece(&mut from, left).await?;
            let swapped = echo.swap(&payload);
            write_frame(to, first, &swapped[..swapped.len().min(MAX_CONTROL_BYTES)]).await?;
            continue;
        }
        let mut opcode = first & OPCODE;
        loop {
            let piece = read_piece(&mut from, left.min(MAX_PIECE_BYTES)).await?;
            left -= piece.len() as u64;
            let swapped = message.push(piece.into());
            if left == 0 && first & FINAL != 0 {
                write_frame(to, opcode | FINAL, &[swapped, message.finish()].concat()).await?;
            } else {
                write_frame(to, opcode, &swapped).await?;
            }
            if left == 0 {
                break;
            }
            opcode = CONTINUATION;
        }
    }
    Ok(())
}

async fn read_piece(from: &mut (impl AsyncRead + Unpin), length: u64) -> io::Result<Vec<u8>> {
    let mut piece = vec![0; length as usize];
    from.read_exact(&mut piece).await?;
    Ok(piece)
}

async fn write_frame(
    to: &mut (impl AsyncWrite + Unpin),
    first: u8,
    payload: &[u8],
) -> io::Result<()> {
    let length = match payload.len() {
        short @ ..126 => vec![short as u8],
        medium @ ..=0xffff => [&[126][..], &(medium as u16).to_be_bytes()].concat(),
        long => [&[127][..], &(long as u64).to_be_bytes()].concat(),
    };
    to.write_all(&[&[first][..], &length, payload].concat()).await?;
    to.flush().await
}
