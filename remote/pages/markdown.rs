//! Untrusted Markdown as HTML that can neither run, load, nor pass for the page's own headings. Signs
//! that are more likely part of a name, as in `__init__.py` and `src/*.rs`, stay as they were written.

use maud::{Markup, PreEscaped};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

pub(super) fn markdown(text: &str) -> Markup {
    let text = nests_engine::text::plain(text);
    let mut events = Vec::new();
    let mut open_links = Vec::new();
    let mut read = 0;
    for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
        let source = &text[range.clone()];
        let is_text = matches!(event, Event::Text(_));
        let is_bold = source
            .strip_prefix("**")
            .is_some_and(|inner| !inner.starts_with(['/', '.']));
        match event {
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => {
                events.push(Event::Text(source[..1].into()))
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if !is_bold => {
                events.push(Event::Text(source[..2].into()))
            }
            // The parser takes the backslash of `C:\.cache` for an escape.
            Event::Text(words)
                if range.start > read
                    && text[..range.start].ends_with('\\')
                    && !words.starts_with('|') =>
            {
                events.extend([Event::Text("\\".into()), Event::Text(words)])
            }
            Event::Start(Tag::Table(_)) => events.extend([
                Event::Html("<div class=\"scroll\" tabindex=\"0\">".into()),
                event,
            ]),
            Event::End(TagEnd::Table) => events.extend([event, Event::Html("</div>".into())]),
            event => events.extend(made_safe(event, &mut open_links)),
        }
        if is_text {
            read = range.end;
        }
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    PreEscaped(html)
}

/// `open_links` says, for each link that has begun and not ended, whether it was kept.
fn made_safe<'a>(event: Event<'a>, open_links: &mut Vec<bool>) -> Option<Event<'a>> {
    match event {
        Event::Html(html) | Event::InlineHtml(html) => Some(Event::Text(html)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        // An image would be fetched, so only its description stays.
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        Event::Start(Tag::Link { ref dest_url, .. }) => {
            let is_safe = dest_url.starts_with("https://") || dest_url.starts_with("http://");
            open_links.push(is_safe);
            is_safe.then_some(event)
        }
        Event::End(TagEnd::Link) => open_links.pop().unwrap_or_default().then_some(event),
        Event::Start(Tag::Heading { .. }) => Some(Event::Start(Tag::Heading {
            level: HeadingLevel::H3,
            id: None,
            classes: Vec::new(),
            attrs: Vec::new(),
        })),
        Event::End(TagEnd::Heading(_)) => Some(Event::End(TagEnd::Heading(HeadingLevel::H3))),
        Event::SoftBreak => Some(Event::HardBreak),
        // A keyboard has to reach what scrolls.
        Event::Start(Tag::CodeBlock(_)) => Some(Event::Html("<pre tabindex=\"0\"><code>".into())),
        other => Some(other),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_keep_their_signs() {
        for text in [
            "edit __init__.py and _a_",
            "src/*.rs and tests/*.rs",
            "**/*.py or a/**/b",
            "~/a and ~/b~",
            r"C:\.cache and \\host",
        ] {
            assert_eq!(super::markdown(text).0, format!("<p>{text}</p>\n"));
        }
        assert_eq!(super::markdown("**so**").0, "<p><strong>so</strong></p>\n");
    }
}
