//! The cache-buster stamp.

use crate::remote::Remote;

stories!(plain github: [stamps_are_reviewed_and_never_conflict]);

fn stamps_are_reviewed_and_never_conflict(remote: &Remote) {
    let night = &remote.night;
    night.write("index.html", "<script src=\"app.js?v=1\"></script>\n");
    night.write("test.sh", "cat index.html >> \"$NIGHT/tested\"\n");
    let settings = "parallel: 2\nreview: {stamp: index.html}\nscope: {allow: ['*.txt']}";
    remote.settings(&format!("deliver: merge\n{settings}"));
    night.brief("a", "One.");
    night.brief("b", "Two.");
    night.relay("run").expect(0, "#2 is DONE");
    let stamps = night.git(
        "log -p --first-parent --format= main -- index.html | grep '^+<' | sort -u | cut -c2-",
    );
    assert_eq!((stamps.lines().count(), night.runs().len()), (3, 2), "{stamps}");
    assert!(
        stamps
            .lines()
            .filter(|line| !line.contains("v=1\""))
            .all(|line| night.read("tested").contains(line)),
        "{stamps}"
    );

    remote.settings(&format!("deliver: pr\n{settings}"));
    night.brief("c", "Three.");
    night.brief("d", "Four.");
    night.relay("run").expect(0, "ready for you to merge");
    remote.merge("relay/3-c", "squash");
    night.relay("run").expect(0, "#4 goes round again: its stamps are out of date");
    remote.merge("relay/4-d", "squash");
    assert_eq!(night.show("main", "4.txt"), "4");
    assert_eq!((night.runs().len(), night.alerts()), (4, vec![]));
}
