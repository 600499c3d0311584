//! A titled list that shows as many of its items as there is room for, the most needed first.

use super::Reader;

/// Marks where items are left out between two that are shown.
const GAP: &str = "[…]";
/// Words by which a paragraph announces what is left to do.
const OUTLOOK: &[&str] = &[
    "next step",
    "next:",
    "next up",
    "todo",
    "to do",
    "to-do",
    "remaining",
    "still open",
    "open item",
    "open question",
    "left to",
    "what's left",
    "what is left",
    "follow-up",
    "not done",
    "blocker",
];

/// The parts that the room is divided into.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Share {
    Checks,
    Verdicts,
    Handoff,
    Memory,
    Rest,
    Steps,
    Answers,
    Prompts,
    Plan,
    Words,
}

/// Of every context, in percent.
const SHARES: [(Share, usize); 5] = [
    (Share::Checks, 14),
    (Share::Verdicts, 18),
    (Share::Handoff, 29),
    (Share::Memory, 28),
    (Share::Rest, 11),
];
/// Each of these that has anything to show is added, and makes the others smaller.
const TASK_SHARES: [(Share, usize); 5] = [
    (Share::Steps, 24),
    (Share::Answers, 18),
    (Share::Prompts, 22),
    (Share::Plan, 14),
    (Share::Words, 20),
];

impl Share {
    /// `more` is the command that shows what does not fit.
    pub(super) fn section(self, title: &str, more: &str, items: Vec<String>) -> Section {
        Section {
            title: title.into(),
            most: items.len(),
            order: (0..items.len()).collect(),
            items,
            share: self,
            more: more.into(),
            shown: 0,
        }
    }

    /// A section of paragraphs. Cut short, it keeps what is left to do, its end and its start.
    pub(super) fn prose(self, title: &str, more: &str, paragraphs: Vec<String>) -> Section {
        let mut order = Vec::new();
        if let Some(outlook) = paragraphs.iter().rposition(|it| is_outlook(it)) {
            order.extend(outlook..paragraphs.len().min(outlook + 3));
        }
        for (from_end, from_start) in (0..paragraphs.len()).rev().zip(0..) {
            order.extend([from_end, from_start]);
        }
        self.section(title, more, paragraphs).in_order(order)
    }

    /// A section of paragraphs. Cut short, it keeps its start, its headings and then its prose.
    pub(super) fn outline(self, title: &str, more: &str, paragraphs: Vec<String>) -> Section {
        let mut ranks = Vec::new();
        let mut is_in_code = false;
        for (at, paragraph) in paragraphs.iter().enumerate() {
            let start = paragraph.trim_start_matches(['>', '\n', ' ', '\\']);
            ranks.push(match at {
                0..3 => 0,
                _ if is_in_code || start.starts_with("```") => 3,
                _ if start.starts_with('#') => 1,
                _ => 2,
            });
            is_in_code ^= paragraph.matches("\\```").count() % 2 == 1;
        }
        self.section(title, more, paragraphs).ranked(&ranks)
    }
}

fn is_outlook(paragraph: &str) -> bool {
    paragraph.lines().any(|line| {
        let start = line
            .trim_start_matches(|c: char| !c.is_alphabetic())
            .to_lowercase();
        OUTLOOK.iter().any(|words| start.starts_with(words))
    })
}

pub(super) struct Section {
    title: String,
    pub items: Vec<String>,
    /// The places of the items, the most needed first.
    order: Vec<usize>,
    /// How many of them are worth showing when there is room.
    most: usize,
    share: Share,
    pub more: String,
    pub shown: usize,
}

impl Section {
    /// `order` names every item at least once. They are still shown in their own order.
    pub(super) fn in_order(mut self, order: impl IntoIterator<Item = usize>) -> Self {
        let mut is_listed = vec![false; self.items.len()];
        self.order.clear();
        for at in order {
            if !std::mem::replace(&mut is_listed[at], true) {
                self.order.push(at);
            }
        }
        self
    }

    /// Its last items are the most needed, since a later note may correct an earlier one.
    pub(super) fn newest_first(mut self) -> Self {
        self.order.reverse();
        self
    }

    /// `ranks` has one for each item. The lowest are the most needed.
    pub(super) fn ranked(mut self, ranks: &[u8]) -> Self {
        self.order.sort_by_key(|at| ranks[*at]);
        self
    }

    pub(super) fn at_most(mut self, most: usize) -> Self {
        self.most = most;
        self
    }

    fn left_out(&self) -> String {
        format!("({} more: `{}`)", self.items.len() - self.shown, self.more)
    }

    /// Takes items while they fit, and returns what is left of `room`.
    fn fill(&mut self, mut room: usize, reader: Reader) -> usize {
        while let Some(&at) = self
            .order
            .get(self.shown)
            .filter(|_| self.shown < self.most)
        {
            let mut cost = reader.cost(&self.items[at]);
            if self.shown == 0 {
                cost += reader.cost(&self.title) + 4 + reader.cost(&self.left_out());
            }
            if at > 0 && !self.order[..self.shown].contains(&(at - 1)) {
                cost += reader.cost(&self.gap(at));
            }
            let Some(left) = room.checked_sub(cost) else {
                break;
            };
            room = left;
            self.shown += 1;
        }
        room
    }

    /// In the form of the item that follows it.
    fn gap(&self, at: usize) -> String {
        let mark = if self.items[at].starts_with('>') {
            '>'
        } else {
            '-'
        };
        format!("{mark} {GAP}")
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let mut places = self.order[..self.shown].to_vec();
        places.sort_unstable();
        let mut lines = vec![format!("\n## {}", self.title)];
        let mut next = 0;
        for at in places {
            if at > next {
                lines.push(self.gap(at));
            }
            lines.push(self.items[at].clone());
            next = at + 1;
        }
        if self.shown < self.items.len() {
            lines.push(self.left_out());
        }
        lines
    }
}

/// Fills each share, then gives what is left to the sections in their order.
pub(super) fn share_out(sections: &mut [Section], room: usize, reader: Reader) {
    let mut shares = SHARES.to_vec();
    for (share, weight) in TASK_SHARES {
        if sections.iter().any(|section| section.share == share) {
            shares.push((share, weight));
        }
    }
    let total: usize = shares.iter().map(|(_, weight)| weight).sum();
    let mut spare = room % total;
    for (share, weight) in shares {
        let mut left = room / total * weight;
        for section in sections.iter_mut().filter(|section| section.share == share) {
            left = section.fill(left, reader);
        }
        spare += left;
    }
    for section in sections {
        spare = section.fill(spare, reader);
    }
}
