//! The pictures that a snippet attaches to its result.

use serde::Serialize;

use crate::MB;

const MAX_IMAGES: usize = 8;
const MAX_BYTES_IN_ALL: usize = 10 * MB;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// In base64.
    pub data: String,
    pub mime_type: &'static str,
}

/// What a run has attached so far. The worker asks so that `image()` can throw, the supervisor to be sure.
#[derive(Debug, Default)]
pub struct ImageTally {
    count: usize,
    bytes: usize,
}

impl ImageTally {
    /// Counts the picture, and gives its type.
    ///
    /// # Errors
    ///
    /// If it is of no type that models read, or there is no room for it.
    pub fn admit(&mut self, bytes: &[u8]) -> Result<&'static str, String> {
        let mime_type = match bytes {
            [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            _ => return Err("image() takes a PNG, JPEG, GIF or WebP, and this is none; convert it first".into()),
        };
        if self.count == MAX_IMAGES {
            return Err(format!("a run can attach at most {MAX_IMAGES} images; attach the rest in another run"));
        }
        if self.bytes + bytes.len() > MAX_BYTES_IN_ALL {
            return Err(format!(
                "a run's images may have at most {} MB in all; scale them down",
                MAX_BYTES_IN_ALL / MB
            ));
        }
        self.count += 1;
        self.bytes += bytes.len();
        Ok(mime_type)
    }
}
