//! The page's buttons. Each is a plain form, so it works by keyboard and with no script.

use maud::{Markup, html};
use relay_digest::Card;
use relay_protocol::Verb;

/// A form for each decision that suits the brief. What cannot be undone at once asks first.
pub(super) fn decisions(card: &Card) -> Markup {
    let has_landed = card.stage == "done" && !card.landings.is_empty();
    let form = |verb: Verb, content: Markup| {
        let id = format!("{}-{}", verb.name(), card.id.key());
        html! { form method="post" action={ "/brief/" (card.id) "/" (verb.name()) } id=(id) { (content) } }
    };
    let one = |verb: Verb| match verb {
        Verb::Answer => {
            form(verb, html! { (text_box("Your answer", true)) button.primary { "Answer" } })
        }
        Verb::Approve => form(
            verb,
            html! {
                input type="hidden" name="text" value=[&card.commit];
                button.primary { (if has_landed { "Accept" } else { "Approve" }) }
            },
        ),
        Verb::Retry if has_landed => fold(
            "Follow up",
            &form(
                verb,
                html! {
                    (text_box("What is still wanted?", true)) button.primary { "Ask for a follow-up" }
                },
            ),
        ),
        Verb::Retry => fold(
            "Retry",
            &form(
                verb,
                html! {
                    (text_box("A note for the agent, if you have one", false)) button.primary { "Send it back to work" }
                },
            ),
        ),
        Verb::Reject => fold(
            "Reject",
            &form(
                verb,
                html! {
                    (text_box("Why? You may leave this empty", false)) button.danger { "Give it up" }
                },
            ),
        ),
        Verb::Revert => fold(
            "Revert",
            &form(
                verb,
                html! {
                    p.aside { "This change is taken out and the result tested. Later changes stay." }
                    button.danger { "Take it out" }
                },
            ),
        ),
        Verb::First => form(verb, html! { button { "Put first" } }),
        Verb::Hold => form(verb, html! { button { "Hold" } }),
        _ => html! {},
    };
    html! { div.actions { @for step in &card.next { (one(step.verb)) } } }
}

pub(super) fn add() -> Markup {
    html! {
        article.card #add {
            h3 { "Add a brief" }
            div.actions {
                form method="post" action="/add" {
                    (text_box("What should be true afterwards? The first line is its title", true))
                    button.primary { "Queue it" }
                }
            }
        }
    }
}

pub(super) fn halt() -> Markup {
    let form = html! {
        form method="post" action="/halt" {
            p.aside { "Agents and reviews end now, with their work saved. Nothing starts or merges until you resume." }
            button.danger { "Halt now" }
        }
    };
    html! { div.actions { (fold("Halt", &form)) } }
}

pub(super) fn resume() -> Markup {
    html! { div.actions { form method="post" action="/resume" { button.primary { "Resume" } } } }
}

fn fold(name: &str, form: &Markup) -> Markup {
    html! { details data-key=(name) { summary { (name) "…" } (form) } }
}

fn text_box(label: &str, is_required: bool) -> Markup {
    html! { textarea name="text" rows="2" dir="auto" aria-label=(label) placeholder=(label) required[is_required] {} }
}
