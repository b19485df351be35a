//! A bar chart of the rows that have a peer.

use std::fmt::Write;

use crate::report::{Goal, Row};

const LABEL_WIDTH: f64 = 560.0;
const WIDTH_OF_TEN_TIMES: f64 = 130.0;
const ROW_HEIGHT: usize = 20;
const TOP: usize = 44;

/// An SVG picture, on a logarithmic scale. Rows on a handful of skills are left out.
pub fn draw(rows: &[Row]) -> String {
    let with_peer = |row: &'_ Row| match row.goal {
        Goal::Better(goal) if row.skills >= 100 => Some(goal),
        _ => None,
    };
    let rows: Vec<_> = rows.iter().filter_map(|row| Some((row, with_peer(row)?))).collect();
    let x_of = |times: f64| LABEL_WIDTH + times.log10().max(0.0) * WIDTH_OF_TEN_TIMES;
    let (width, height) = (x_of(10_000.0) + 20.0, TOP + rows.len() * ROW_HEIGHT + 10);

    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="{LABEL_WIDTH}" y="16" font-weight="bold">Times less than the peer. A mark is the goal; orange misses it.</text>
"#
    );
    for times in [1.0, 10.0, 100.0, 1000.0] {
        let x = x_of(times);
        let _ = writeln!(
            svg,
            r#"<text x="{x}" y="34" text-anchor="middle">{times}</text><path d="M{x} 38V{height}" stroke="gainsboro"/>"#
        );
    }
    for (at, (row, goal)) in rows.iter().enumerate() {
        let label = format!("{} ({} skills), beside {}", row.work, row.skills, row.beside);
        let label = label.replace('`', "").replace('&', "&amp;").replace('<', "&lt;");
        let (times, colour) = (1.0 / row.share(), if row.is_missed() { "darkorange" } else { "steelblue" });
        let (y, end, mark) = (TOP + at * ROW_HEIGHT, x_of(times), x_of(*goal));
        let _ = writeln!(
            svg,
            r#"<g transform="translate(0 {y})"><text x="{}" y="11" text-anchor="end">{label}</text><path d="M{LABEL_WIDTH} 7H{end:.0}" stroke="{colour}" stroke-width="14"/><path d="M{mark:.0} -1v16" stroke="black"/><text x="{:.0}" y="11">{times:.1}</text></g>"#,
            LABEL_WIDTH - 8.0,
            end.max(mark) + 6.0,
        );
    }
    svg + "</svg>\n"
}
