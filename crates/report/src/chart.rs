//! Lines and bands on two axes, as SVG without styles or scripts, so that any viewer draws it alike.

use std::fmt::Write;

use maud::{Markup, html};

use crate::curve::CurvePoint;
use crate::text::{mark, shortened};

/// Okabe and Ito's, which colour-blind readers tell apart, and then some of Paul Tol's.
const COLOURS: [&str; 12] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#882255",
    "#999933", "#332288", "#44aa99", "#888888",
];
pub(crate) const INK: &str = "#333";
/// The size of text, and about the width of one of its characters.
pub(crate) const FONT: [f64; 2] = [12.0, 6.8];

pub(crate) fn colour(number: usize) -> &'static str {
    COLOURS[number % COLOURS.len()]
}

pub(crate) struct Line {
    pub(crate) label: String,
    /// It decides the colour, and the class by which a page picks the line out.
    pub(crate) number: usize,
    pub(crate) places: Vec<CurvePoint>,
}

pub(crate) struct Chart<'a> {
    pub(crate) size: [f64; 2],
    /// Those of x and y. One that is empty takes no room.
    pub(crate) titles: [&'a str; 2],
    pub(crate) lines: &'a [Line],
    pub(crate) thickness: f64,
}

/// From values to places on the canvas.
struct Scale {
    values: [f64; 2],
    marks: Vec<(f64, String)>,
}

impl Scale {
    /// One that holds all `values` with a `margin`, and has about `count` marks at round numbers.
    fn new(values: impl Iterator<Item = f64>, margin: f64, count: f64) -> Self {
        let widen = |[low, high]: [f64; 2], x: f64| [low.min(x), high.max(x)];
        let [low, high] = values.filter(|&x| is_drawn(x)).fold([f64::MAX, f64::MIN], widen);
        let [low, high] = if low > high { [0.0; 2] } else { [low, high] };
        let largest = low.abs().max(high.abs());
        let room = match high - low {
            _ if largest < 1e-200 => 1.0,
            span if span < 1e-5 * largest => 0.1 * largest,
            span => margin * span,
        };
        let [low, high] = [low - room, high + room];
        let min_step = (high - low) / count;
        let power = 10_f64.powf(min_step.log10().floor());
        let step = [1.0, 2.0, 5.0].iter().map(|x| x * power).find(|&step| step >= min_step);
        let step = step.unwrap_or(10.0 * power);
        let marks = (low / step).ceil() as i64..=(high / step + 1e-9).floor() as i64;
        let marks = marks.map(|index| index as f64 * step);
        let reach = marks.clone().fold(step, |reach, x| reach.max(x.abs()));
        Self { values: [low, high], marks: marks.map(|x| (x, mark(x, step, reach))).collect() }
    }

    fn place(&self, value: f64, [from, to]: [f64; 2]) -> f64 {
        let place =
            from + (value - self.values[0]) / (self.values[1] - self.values[0]) * (to - from);
        (10.0 * place).round() / 10.0
    }
}

fn is_drawn(x: f64) -> bool {
    x.abs() < 1e300
}

fn path(points: impl Iterator<Item = [f64; 2]>) -> String {
    points.fold(String::from("M"), |mut text, [x, y]| {
        let _ = write!(text, "{x} {y} ");
        text
    })
}

impl Chart<'_> {
    /// What goes within an `svg` element of its size.
    pub(crate) fn draw(&self) -> Markup {
        let ([width, height], [x_title, y_title], [font, glyph]) = (self.size, self.titles, FONT);
        let all = || self.lines.iter().flat_map(|line| &line.places);
        let band =
            |place: &CurvePoint| place.estimate.interval.unwrap_or([place.estimate.value; 2]);
        let xs = Scale::new(all().map(|place| place.x).chain([0.0]), 0.0, width / 65.0);
        let ys = all().flat_map(|place| band(place).into_iter().chain([place.estimate.value]));
        let ys = Scale::new(ys, 0.04, height / 35.0);

        let room = |title: &str| if title.is_empty() { 0.0 } else { 1.6 * font };
        let widest = ys.marks.iter().map(|(_, text)| text.len()).max().unwrap_or(0);
        let [left, right] = [(room(y_title) + 9.0 + glyph * widest as f64).round(), width - 18.0];
        let [bottom, top] = [(height - 1.8 * font - room(x_title)).round(), 8.0];
        let (x, y) =
            (|value| xs.place(value, [left, right]), |value| ys.place(value, [bottom, top]));
        let middle = |place: &CurvePoint| [x(place.x), y(place.estimate.value)];

        html! {
            g font-size=(font) fill=(INK) {
                @for (value, text) in &ys.marks {
                    path d={ "M" (left) " " (y(*value)) "H" (right) } stroke="#e6e6e6" {}
                    text x=(left - 6.0) y=(y(*value) + 4.0) text-anchor="end" { (text) }
                }
                @for (value, text) in &xs.marks {
                    path d={ "M" (x(*value)) " " (bottom) "v4" } stroke=(INK) {}
                    text x=(x(*value)) y=(bottom + 17.0) text-anchor="middle" { (text) }
                }
                path d={ "M" (left) " " (top) "V" (bottom) "H" (right) } stroke=(INK) fill="none" {}
                @if !x_title.is_empty() {
                    text x=((left + right) / 2.0) y=(height - 5.0) text-anchor="middle" { (x_title) }
                    text transform={ "translate(" (font) " " ((top + bottom) / 2.0) ") rotate(-90)" } text-anchor="middle" {
                        (shortened(y_title, (height / glyph) as usize))
                    }
                }
            }
            @for Line { label, number, places } in self.lines {
                @let places: Vec<_> = places.iter().filter(|own| band(own).into_iter().chain([own.x]).all(is_drawn)).collect();
                @let whole = places.iter().take_while(|place| !place.is_partial).count();
                @let edge = |side: usize| places.iter().map(move |place| [x(place.x), y(band(place)[side])]);
                g class={ "line n" (number) } fill="none" stroke=(colour(*number)) stroke-width=(self.thickness) stroke-linejoin="round" {
                    title { (label) }
                    @if places.iter().any(|place| place.estimate.interval.is_some()) {
                        path d={ (path(edge(0).chain(edge(1).rev()))) "Z" } fill=(colour(*number)) fill-opacity="0.16" stroke="none" {}
                    }
                    @if let [only] = places[..] {
                        circle cx=(middle(only)[0]) cy=(middle(only)[1]) r="2.5" fill=(colour(*number)) {}
                    } @else if whole > 1 {
                        path d=(path(places[..whole].iter().map(|place| middle(place)))) {}
                    }
                    @if whole < places.len() {
                        path d=(path(places[whole.saturating_sub(1)..].iter().map(|place| middle(place)))) stroke-dasharray="4 3" {}
                    }
                }
            }
        }
    }
}
