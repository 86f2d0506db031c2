//! The learning curves alone, as an SVG for a paper: a panel for each environment, over one legend.

use maud::html;

use crate::Report;
use crate::chart::{Chart, FONT, INK, colour};
use crate::groups::distinct;
use crate::series::Axis;
use crate::text::shortened;

/// With text of 12, a panel prints as one column of 3.3 inches with text of 7.2 points.
const PANEL: [f64; 2] = [400.0, 270.0];
const POINTS_A_UNIT: f64 = 0.6;
const HEADING: f64 = 22.0;
const LEGEND_ROW: f64 = 18.0;
const SWATCH: f64 = 26.0;
const MARGIN: f64 = 12.0;

impl Report {
    /// The SVG, over seconds of training if `by_time`, and otherwise over steps.
    pub fn figure(&self, by_time: bool) -> String {
        let (axis, [_, glyph]) = (if by_time { Axis::Seconds } else { Axis::Steps }, FONT);
        let columns = if self.sections.len() == 4 { 2 } else { self.sections.len().min(3) };
        let corner = |index: usize| {
            [(index % columns) as f64 * PANEL[0], (index / columns) as f64 * (HEADING + PANEL[1])]
        };
        let width = columns as f64 * PANEL[0];

        let groups = self.sections.iter().flat_map(|section| &section.groups);
        let entries = distinct(groups.map(|group| (group.number, &group.label)));
        let (mut x, mut y) =
            (MARGIN, corner(self.sections.len() - 1)[1] + HEADING + PANEL[1] + LEGEND_ROW);
        let legend = entries.into_iter().map(|(number, label)| {
            let label = shortened(label, ((width - 2.0 * MARGIN - SWATCH) / glyph) as usize);
            let length = (SWATCH + glyph * label.chars().count() as f64).round();
            if x > MARGIN && x + length > width - MARGIN {
                (x, y) = (MARGIN, y + LEGEND_ROW);
            }
            let place = [x, y];
            x += length + MARGIN;
            (number, label, place)
        });
        let legend: Vec<_> = legend.collect();
        let height = y + MARGIN;

        let [wide, high] = [width, height].map(|side| format!("{:.0}pt", side * POINTS_A_UNIT));
        let svg = html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(wide) height=(high) viewBox={ "0 0 " (width) " " (height) }
                font-family="Helvetica, Arial, sans-serif" font-size=(FONT[0]) fill=(INK) {
                rect width=(width) height=(height) fill="white" {}
                @for (index, section) in self.sections.iter().enumerate() {
                    @let [x, y] = corner(index);
                    g transform={ "translate(" (x) " " (y + HEADING) ")" } {
                        text x=(PANEL[0] / 2.0 + 16.0) y="-4" text-anchor="middle" font-weight="bold" { (shortened(&section.env, 44)) }
                        (Chart { size: PANEL, titles: [section.axis_title(axis), section.measure()], lines: &section.lines(&section.metric, axis), thickness: 1.8 }.draw())
                    }
                }
                @for (number, label, [x, y]) in legend {
                    path d={ "M" (x) " " (y - 4.0) "h20" } stroke=(colour(number)) stroke-width="2.5" {}
                    text x=(x + SWATCH) y=(y) { (label) }
                }
            }
        };
        svg.into_string() + "\n"
    }
}
