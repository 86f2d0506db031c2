//! From what an environment shows to pixels.

use kestrel_env::frame::{Drawing, Point, Role, Shape, View};
use tiny_skia::{
    Color, FillRule, LineCap, LineJoin, Paint, PathBuilder, Pixmap, Rect, Stroke, Transform,
};

/// The most pixels that a drawing is wide and high.
const ROOM: [f64; 2] = [400.0, 260.0];

pub(super) struct Image {
    pub(super) size: [usize; 2],
    pub(super) pixels: Vec<[u8; 3]>,
}

pub(super) fn image(view: View) -> Image {
    match view {
        View::Pixels { size, rgb } => Image { size, pixels: rgb.as_chunks().0.to_vec() },
        View::Drawing(drawing) => paint(&drawing),
    }
}

fn colour(role: Role) -> Color {
    let [red, green, blue] = match role {
        Role::Floor => [226, 231, 236],
        Role::Wall => [74, 85, 99],
        Role::Agent => [0, 114, 178],
        Role::Object => [230, 159, 0],
        Role::Goal => [0, 158, 115],
        Role::Hazard => [240, 180, 160],
    };
    Color::from_rgba8(red, green, blue, 255)
}

fn paint(Drawing { corners: [[left, bottom], [right, top]], shapes }: &Drawing) -> Image {
    let spans = [right - left, top - bottom];
    let scale = (ROOM[0] / spans[0]).min(ROOM[1] / spans[1]);
    let size = spans.map(|span| (span * scale).round().max(1.0) as usize);
    let mut canvas = Pixmap::new(size[0] as u32, size[1] as u32).expect("it has a size");
    canvas.fill(Color::WHITE);

    let place = |&[x, y]: &Point| [(x - left) * scale, (top - y) * scale].map(|x| x as f32);
    for (role, shape) in shapes {
        let (mut paint, same) = (Paint::default(), Transform::identity());
        paint.set_color(colour(*role));
        match shape {
            Shape::Disc(centre, radius) => {
                let [x, y] = place(centre);
                if let Some(disc) = PathBuilder::from_circle(x, y, (radius * scale) as f32) {
                    canvas.fill_path(&disc, &paint, FillRule::Winding, same, None);
                }
            }
            Shape::Block(corners) => {
                // Whole pixels leave no seam between neighbours.
                let [[a, b], [c, d]] = corners.map(|corner| place(&corner).map(f32::round));
                if let Some(block) = Rect::from_ltrb(a.min(c), b.min(d), a.max(c), b.max(d)) {
                    canvas.fill_rect(block, &paint, same, None);
                }
            }
            Shape::Line(points, width) => {
                let mut path = PathBuilder::new();
                for [x, y] in points.iter().map(place) {
                    if path.is_empty() { path.move_to(x, y) } else { path.line_to(x, y) }
                }
                let (line_cap, line_join) = (LineCap::Round, LineJoin::Round);
                let stroke = Stroke {
                    width: (width * scale) as f32,
                    line_cap,
                    line_join,
                    ..Stroke::default()
                };
                path.finish().inspect(|line| canvas.stroke_path(line, &paint, &stroke, same, None));
            }
        }
    }
    let pixels = canvas.pixels().iter().map(|pixel| [pixel.red(), pixel.green(), pixel.blue()]);
    Image { size, pixels: pixels.collect() }
}
