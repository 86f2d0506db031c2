//! The planes of one image of every stored observation. A plane that stays from one observation to
//! the next, as those of a stack of frames do, is kept once.

use crate::model::{Crop, ImageShape};
use crate::state::{State, Visitor};

pub(super) struct Frames {
    image_shape: ImageShape,
    /// Plane after plane.
    bytes: Vec<u8>,
    /// How many places in `planes` name each.
    uses: Vec<u32>,
    free: Vec<u32>,
    /// For each row, the planes that make it up.
    planes: Vec<u32>,
    /// The planes by which `bytes` grows when it is full.
    growth: usize,
    /// One plane of an image that has come in.
    incoming: Vec<u8>,
}

impl Frames {
    /// Sets aside address space for a new plane in each of `rows`.
    pub(super) fn new(image_shape: &ImageShape, rows: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(rows * image_shape.area()),
            uses: Vec::with_capacity(rows),
            free: Vec::new(),
            planes: Vec::with_capacity(rows * image_shape.planes),
            growth: rows / 8 + image_shape.planes,
            incoming: vec![0; image_shape.area()],
            image_shape: image_shape.clone(),
        }
    }

    fn plane(&self, id: u32) -> &[u8] {
        &self.bytes[id as usize * self.image_shape.area()..][..self.image_shape.area()]
    }

    fn of(&self, row: usize) -> &[u32] {
        &self.planes[row * self.image_shape.planes..][..self.image_shape.planes]
    }

    fn take_in(&mut self, image: &[u8], plane: usize) {
        self.image_shape.copy_plane(image, plane, &self.image_shape.whole(), &mut self.incoming);
    }

    pub(super) fn image_len(&self) -> usize {
        self.image_shape.planes * self.image_shape.area()
    }

    pub(super) fn rows(&self) -> usize {
        self.planes.len() / self.image_shape.planes
    }

    pub(super) fn bytes_used(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn are_same(&self, [a, b]: [usize; 2]) -> bool {
        self.of(a).iter().zip(self.of(b)).all(|(&a, &b)| self.plane(a) == self.plane(b))
    }

    /// Whether `row` holds this image.
    pub(super) fn holds(&mut self, row: usize, image: &[u8]) -> bool {
        (0..self.image_shape.planes).all(|plane| {
            self.take_in(image, plane);
            self.plane(self.of(row)[plane]) == self.incoming
        })
    }

    /// Writes an image to a row that is new or released. It shares what planes it can with the row
    /// that came `before` it, and with itself, as a stack that is padded does.
    pub(super) fn keep(&mut self, row: usize, image: &[u8], before: Option<usize>) {
        let count = self.image_shape.planes;
        self.planes.resize(self.planes.len().max((row + 1) * count), 0);
        for plane in 0..count {
            self.take_in(image, plane);
            // Most stacks move towards the front, so the later planes are tried first.
            let (front, back) =
                before.map_or((&[][..], &[][..]), |before| self.of(before).split_at(plane));
            let own = &self.of(row)[plane.saturating_sub(4)..plane];
            let same = back
                .iter()
                .chain(front.iter().rev())
                .chain(own)
                .copied()
                .find(|&id| self.plane(id) == self.incoming);
            let id = same.unwrap_or_else(|| self.add_incoming());
            self.uses[id as usize] += 1;
            self.planes[row * count + plane] = id;
        }
    }

    fn add_incoming(&mut self) -> u32 {
        let area = self.image_shape.area();
        if let Some(id) = self.free.pop() {
            self.bytes[id as usize * area..][..area].copy_from_slice(&self.incoming);
            return id;
        }
        if self.bytes.capacity() < self.bytes.len() + area {
            self.bytes.reserve_exact(self.growth.max(self.uses.len() / 8) * area);
        }
        self.bytes.extend_from_slice(&self.incoming);
        self.uses.push(0);
        self.uses.len() as u32 - 1
    }

    pub(super) fn release(&mut self, row: usize) {
        for &id in &self.planes[row * self.image_shape.planes..][..self.image_shape.planes] {
            let uses = &mut self.uses[id as usize];
            *uses = uses.saturating_sub(1);
            self.free.extend((*uses == 0).then_some(id));
        }
    }

    /// Copies a rectangle of each plane of a row.
    pub(super) fn copy(&self, row: usize, crop: &Crop, out: &mut [u8]) {
        for (out, &id) in
            out.chunks_exact_mut(out.len() / self.image_shape.planes).zip(self.of(row))
        {
            self.image_shape.copy_crop(self.plane(id), crop, out);
        }
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        [&mut self.uses, &mut self.free, &mut self.planes].into_iter().for_each(Vec::clear);
    }

    pub(super) fn is_valid(&self, rows: usize) -> bool {
        self.bytes.len() == self.uses.len() * self.image_shape.area()
            && self.planes.len() == rows * self.image_shape.planes
            && self.planes.iter().chain(&self.free).all(|&id| (id as usize) < self.uses.len())
    }
}

impl State for Frames {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.column("uses", &mut self.uses);
        visitor.column("free", &mut self.free);
        visitor.column("planes", &mut self.planes);
        visitor.column("bytes", &mut self.bytes);
    }
}
