//! Images as H.264 in an MP4 file, which FFmpeg encodes.

use std::io::{ErrorKind, Write};
use std::process::{Child, Command, Stdio};

use kestrel_rl::{Error, Result};
use tempfile::TempDir;

use super::paint::Image;
use super::video::Video;

const FILE: &str = "video.mp4";
/// Above it, frames are left out.
const MAX_RATE: f64 = 60.0;

#[derive(Default)]
pub(super) struct Mp4 {
    encoder: Option<Encoder>,
    seconds: f64,
    frames: u64,
}

struct Encoder {
    process: Child,
    folder: TempDir,
    size: [usize; 2],
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Contract(format!("the frames make no MP4: {error}"))
}

impl Encoder {
    fn start(size @ [width, height]: [usize; 2], rate: f64) -> Result<Self> {
        let folder = tempfile::tempdir().map_err(failed)?;
        // Players want this format of pixels, which needs even sides.
        let arguments = format!(
            "-loglevel error -f rawvideo -pixel_format rgb24 -video_size {width}x{height} -framerate {rate} -i - \
             -vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -movflags +faststart"
        );
        let mut command = Command::new("ffmpeg");
        command.args(arguments.split(' ')).arg(folder.path().join(FILE)).stdin(Stdio::piped());
        let process = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::Invalid(
                "an MP4 needs the program ffmpeg; install it, as with `apt install ffmpeg`, or end the name in .gif".into(),
            ),
            _ => failed(error),
        })?;
        Ok(Self { process, folder, size })
    }
}

impl Drop for Encoder {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Video for Mp4 {
    fn add(&mut self, image: Image, rate: f64, seconds: f64) -> Result<()> {
        let rate = rate.min(MAX_RATE);
        let encoder = match &mut self.encoder {
            Some(encoder) => encoder,
            none => none.insert(Encoder::start(image.size, rate)?),
        };
        if image.size != encoder.size {
            return Err(failed(format_args!(
                "one is {:?} and another {:?}",
                encoder.size, image.size
            )));
        }
        self.seconds += seconds;
        let pipe = encoder.process.stdin.as_mut().expect("it was asked for");
        while self.frames < (self.seconds * rate).round() as u64 {
            pipe.write_all(image.pixels.as_flattened()).map_err(failed)?;
            self.frames += 1;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        let mut encoder = self.encoder.ok_or_else(|| failed("there are none"))?;
        match encoder.process.wait().map_err(failed)? {
            status if status.success() => {
                std::fs::read(encoder.folder.path().join(FILE)).map_err(failed)
            }
            status => Err(failed(format_args!("ffmpeg ended with {status}"))),
        }
    }
}
