//! What an environment looks like, for a video.

/// A place, with y upwards.
pub type Point = [f64; 2];

/// One moment.
pub struct Frame {
    /// What is to be seen.
    pub view: View,
    /// The frames that a second should have.
    pub rate: f64,
}

/// What is to be seen.
pub enum View {
    /// Shapes, in the environment's own units.
    Drawing(Drawing),
    /// An image.
    Pixels {
        /// Its width and its height.
        size: [usize; 2],
        /// Red, green and blue for each pixel, row after row from the top.
        rgb: Vec<u8>,
    },
}

/// Shapes that are painted one over another.
pub struct Drawing {
    /// The lower left and the upper right of what is shown.
    pub corners: [Point; 2],
    /// The shapes, and what each stands for.
    pub shapes: Vec<(Role, Shape)>,
}

/// What a shape stands for, which decides its colour.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Role {
    Floor,
    Wall,
    Agent,
    Object,
    Goal,
    Hazard,
}

/// A shape.
pub enum Shape {
    /// Its centre and its radius.
    Disc(Point, f64),
    /// Two opposite corners.
    Block([Point; 2]),
    /// The points that it passes through, and its width.
    Line(Vec<Point>, f64),
}

impl Frame {
    pub(crate) fn of(
        rate: f64,
        corners: [Point; 2],
        shapes: impl IntoIterator<Item = (Role, Shape)>,
    ) -> Self {
        Self {
            view: View::Drawing(Drawing { corners, shapes: shapes.into_iter().collect() }),
            rate,
        }
    }

    /// A board of `[rows, columns]`, with something in some of its cells.
    pub(crate) fn of_cells(
        rate: f64,
        [rows, cols]: [usize; 2],
        cells: impl IntoIterator<Item = (Role, [usize; 2])>,
    ) -> Self {
        let shape = |(role, [row, col]): (Role, [usize; 2])| {
            let [x, y] = [col as f64, -(row as f64)];
            match role {
                Role::Agent | Role::Object => (role, Shape::Disc([x + 0.5, y - 0.5], 0.4)),
                _ => (role, Shape::Block([[x, y], [x + 1.0, y - 1.0]])),
            }
        };
        Self::of(rate, [[0.0, -(rows as f64)], [cols as f64, 0.0]], cells.into_iter().map(shape))
    }
}
