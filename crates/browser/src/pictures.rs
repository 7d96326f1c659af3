//! Whether a screenshot differs from the control's, and a copy of it that marks where.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Unavailable;
use crate::findings::{Side, Visit};
use crate::visit::unwritable;

/// Two drawings of the same page can differ by this much in a colour channel.
const NOISE: u8 = 3;
const MARK: [u8; 3] = [230, 0, 60];
/// How far the frame stands off from what differs, in pixels.
const MARGIN: usize = 4;

/// How a candidate's picture compares with the control's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Difference {
    None,
    Within { area: Area, marked: PathBuf },
}

/// A rectangle of pixels, with its edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Area {
    pub left: usize,
    pub top: usize,
    pub right: usize,
    pub bottom: usize,
}

struct Picture {
    width: usize,
    /// Row after row.
    pixels: Vec<[u8; 3]>,
}

/// Notes in each of the candidate's visits how its picture compares with the control's.
pub(crate) fn compare(visits: &mut [Visit]) -> Result<(), Unavailable> {
    let controls: Vec<Visit> =
        visits.iter().filter(|visit| visit.side == Side::Control).cloned().collect();
    for visit in visits.iter_mut().filter(|visit| visit.side == Side::Candidate) {
        let look = (visit.viewport, visit.dark);
        let control = controls.iter().find(|control| (control.viewport, control.dark) == look);
        let before = control.and_then(|control| control.screenshot.as_ref());
        if let Some((before, after)) = before.zip(visit.screenshot.as_ref()) {
            let found = difference(before, after).map_err(|error| unwritable(after, &error))?;
            visit.difference = Some(found);
        }
    }
    Ok(())
}

fn difference(before: &Path, after: &Path) -> std::io::Result<Difference> {
    let (old, new) = (fs::read(before)?, fs::read(after)?);
    if old == new {
        return Ok(Difference::None);
    }
    let (old, mut new) = (Picture::decode(&old)?, Picture::decode(&new)?);
    let Some(area) = new.area_that_differs_from(&old) else { return Ok(Difference::None) };
    new.frame(area);
    let name = after.file_name().unwrap_or_default().to_string_lossy();
    let marked = after.with_file_name(name.replace("-candidate.png", "-marked.png"));
    fs::write(&marked, new.encode()?)?;
    Ok(Difference::Within { area, marked })
}

impl Picture {
    fn decode(file: &[u8]) -> std::io::Result<Self> {
        let mut reader = png::Decoder::new(Cursor::new(file)).read_info()?;
        let mut bytes = vec![0; reader.output_buffer_size().unwrap_or_default()];
        let frame = reader.next_frame(&mut bytes)?;
        // Chromium writes 8-bit RGB or RGBA.
        let samples = bytes.chunks_exact(frame.color_type.samples().max(3));
        let pixels = samples.map(|pixel| [pixel[0], pixel[1], pixel[2]]).collect();
        Ok(Self { width: frame.width as usize, pixels })
    }

    fn encode(&self) -> std::io::Result<Vec<u8>> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.width as u32, self.height() as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fastest);
        encoder.write_header()?.write_image_data(self.pixels.as_flattened())?;
        Ok(file)
    }

    fn height(&self) -> usize {
        self.pixels.len() / self.width
    }

    fn area_that_differs_from(&self, other: &Self) -> Option<Area> {
        if (self.width, self.height()) != (other.width, other.height()) {
            return Some(Area {
                left: 0,
                top: 0,
                right: self.width - 1,
                bottom: self.height() - 1,
            });
        }
        let differs = |one: &[u8; 3], other: &[u8; 3]| {
            one.iter().zip(other).any(|(one, other)| one.abs_diff(*other) > NOISE)
        };
        let mut area: Option<Area> = None;
        let rows = self.pixels.chunks(self.width).zip(other.pixels.chunks(self.width));
        for (y, (own, theirs)) in rows.enumerate().filter(|(_, (own, theirs))| own != theirs) {
            let mut columns = (0..self.width).filter(|x| differs(&own[*x], &theirs[*x]));
            let Some(left) = columns.next() else { continue };
            let right = columns.next_back().unwrap_or(left);
            let known = area.unwrap_or(Area { left, top: y, right, bottom: y });
            let (left, right) = (known.left.min(left), known.right.max(right));
            area = Some(Area { left, top: known.top, right, bottom: y });
        }
        area
    }

    /// Draws a frame, two pixels thick, around the area.
    fn frame(&mut self, area: Area) {
        let (left, top) = (area.left.saturating_sub(MARGIN), area.top.saturating_sub(MARGIN));
        let right = (area.right + MARGIN).min(self.width - 1);
        let bottom = (area.bottom + MARGIN).min(self.height() - 1);
        for y in top..=bottom {
            let row = &mut self.pixels[y * self.width..][left..=right];
            let length = row.len();
            if y < top + 2 || y + 2 > bottom {
                row.fill(MARK);
            } else {
                row[..2].fill(MARK);
                row[length - 2..].fill(MARK);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_differs_is_framed_and_noise_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, spots: &[(usize, usize, u8)]| {
            let mut picture = Picture { width: 40, pixels: vec![[255; 3]; 40 * 30] };
            spots.iter().for_each(|(x, y, grey)| picture.pixels[y * 40 + x] = [*grey; 3]);
            fs::write(folder.path().join(name), picture.encode().unwrap()).unwrap();
            folder.path().join(name)
        };
        let before = write("a-control.png", &[]);
        let noisy = write("a-candidate.png", &[(1, 1, 254)]);
        assert_eq!(difference(&before, &noisy).unwrap(), Difference::None);
        let after = write("a-candidate.png", &[(20, 10, 0), (10, 29, 0)]);
        let marked = folder.path().join("a-marked.png");
        let area = Area { left: 10, top: 10, right: 20, bottom: 29 };
        let expected = Difference::Within { area, marked: marked.clone() };
        assert_eq!(difference(&before, &after).unwrap(), expected);
        let pixels = Picture::decode(&fs::read(marked).unwrap()).unwrap().pixels;
        assert_eq!((pixels[6 * 40 + 6], pixels[5 * 40 + 6]), (MARK, [255; 3]));
    }
}
