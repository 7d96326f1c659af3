//! Works out the queue from the paperwork and the drops. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use relay_paperwork::{Finished, Papers, free_path};
use relay_protocol::{
    BlockerFault, Brief, BriefId, NEXT_STEPS, Problem, QUEUE, Source, Status, main_blocker_faults,
    natural_order, slug,
};

use crate::blockers::{KnownFaults, with_dependants};
use crate::index::{BlobIndex, ItemIndex};
use crate::{Dropped, Intake, Item, Origin};

struct Merger<'a> {
    papers: &'a Papers,
    /// Relay's last version of files that were overwritten on the paperwork branch.
    earlier: &'a BTreeMap<String, Brief>,
    blobs: &'a BlobIndex<'a>,
    intake: Intake,
    index: ItemIndex,
    /// The drop that each item came from, and the line of its `Blocked-by`.
    came_from: BTreeMap<BriefId, (usize, Option<usize>)>,
    last_number: u64,
}

pub(crate) fn merge(
    papers: &Papers,
    drops: &[Dropped],
    earlier: &BTreeMap<String, Brief>,
) -> Intake {
    let mut read: Vec<Result<Brief, Problem>> = drops
        .iter()
        .map(|dropped| Brief::parse(&dropped.path, &dropped.bytes).map(Brief::into_drop))
        .collect();
    let named = read.iter().flatten().chain(earlier.values()).filter_map(|brief| brief.id.as_ref());
    let last_number = named.filter_map(BriefId::number).fold(papers.last_number(), u64::max);
    refuse_rival_edits(drops, &mut read);
    let blobs = if drops.is_empty() { BlobIndex::default() } else { BlobIndex::of(papers) };
    let mut known_faults = KnownFaults::default();
    // Whether each file's fault repeats another's. The first round that meets the file decides.
    let mut is_repeat: BTreeMap<String, bool> = BTreeMap::new();
    // A drop that would wait for ever stays where it is, which may leave another without its
    // blocker.
    loop {
        let mut merger = Merger {
            papers,
            earlier,
            blobs: &blobs,
            intake: Intake::default(),
            index: ItemIndex::new(!drops.is_empty()),
            came_from: BTreeMap::new(),
            last_number,
        };
        merger.take_pushed();
        for (index, (dropped, brief)) in drops.iter().zip(&read).enumerate() {
            if let Err(problem) = merger.take(index, dropped, brief) {
                merger.intake.keep_next_steps |= dropped.origin == Origin::Pushed;
                merger.intake.problems.push(problem);
            }
        }
        let refused = merger.check_blockers(drops, &mut |file, id, fault| {
            is_repeat.entry(file.into()).or_insert_with(|| known_faults.is_repeat(id, fault));
        });
        if refused.is_empty() {
            let repeats =
                is_repeat.into_iter().filter(|(_, is_repeat)| *is_repeat).map(|(file, _)| file);
            merger.intake.repeats = repeats.collect::<BTreeSet<_>>();
            merger.intake.items.sort_by(|a, b| {
                let priority = a.brief.priority().cmp(&b.brief.priority());
                priority.then_with(|| natural_order(&a.path, &b.path))
            });
            return merger.intake;
        }
        for (index, problem) in refused {
            read[index] = Err(problem);
        }
    }
}

/// Two files that each pass for an edit of the other: taking both would lose one.
fn refuse_rival_edits(drops: &[Dropped], read: &mut [Result<Brief, Problem>]) {
    let mut by_id: HashMap<&BriefId, Vec<usize>> = HashMap::new();
    for (index, brief) in read.iter().enumerate() {
        if let Ok(Brief { id: Some(id), .. }) = brief {
            by_id.entry(id).or_default().push(index);
        }
    }
    let mut refused = Vec::new();
    for (index, dropped) in drops.iter().enumerate() {
        let Ok(brief @ Brief { id: Some(id), .. }) = &read[index] else { continue };
        let twin =
            by_id[id].iter().map(|&other| (&drops[other], &read[other])).find(|(other, twin)| {
                let alike = |twin: &Brief| {
                    twin.id == brief.id
                        && twin.status != Status::Draft
                        && twin.text() != brief.text()
                };
                let edits =
                    |twin: &Brief| may_edit(dropped, brief, twin) || may_edit(other, twin, brief);
                let local = other.origin == Origin::Checkout && dropped.origin == Origin::Checkout;
                local
                    && other.path != dropped.path
                    && twin.as_ref().is_ok_and(|twin| alike(twin) && edits(twin))
            });
        if let Some((other, _)) = twin.filter(|_| brief.status != Status::Draft) {
            refused.push((index, duplicate(&dropped.path, brief, id, &other.path)));
        }
    }
    for (index, problem) in refused {
        read[index] = Err(problem);
    }
}

/// Whether a drop under another name, with the same number, is meant as an edit. Another title says
/// that it is not.
fn may_edit(dropped: &Dropped, new: &Brief, old: &Brief) -> bool {
    let untitled = Brief::parse(&dropped.path, b"x").is_ok_and(|bare| bare.title == new.title);
    untitled || dropped.path == NEXT_STEPS || slug(&new.title) == slug(&old.title)
}

fn duplicate(path: &str, brief: &Brief, id: &BriefId, other: &str) -> Problem {
    let cause = format!("duplicate number: #{id} is also {other}");
    let hint = "give it another number, or write #N for the next free one".into();
    Problem { file: path.into(), line: brief.line_of("Brief"), cause, hint }
}

impl Merger<'_> {
    fn take_pushed(&mut self) {
        let papers = self.papers;
        let (known, new): (Vec<_>, Vec<_>) = papers.queue.iter().partition(|filed| {
            let chosen = filed.id().and_then(|id| papers.find(id));
            chosen.is_some_and(|(path, brief)| path == filed.path && brief.ledger.source.is_some())
        });
        for filed in known {
            if let (Ok(brief), Some(id)) = (&filed.brief, filed.id()) {
                self.push(Item {
                    path: filed.path.clone(),
                    id: id.clone(),
                    brief: (**brief).clone(),
                });
            }
        }
        for filed in new {
            let taken = filed
                .brief
                .clone()
                .and_then(|brief| self.adopt(&filed.path, &filed.blob, (*brief).clone()));
            self.intake.problems.extend(taken.err());
        }
        for filed in papers.done.iter().filter(|filed| filed.reopened) {
            let brief = match papers.done.read(filed) {
                Ok(brief) => brief,
                Err(error) => {
                    self.intake.problems.push(Problem {
                        file: filed.path.clone(),
                        line: None,
                        cause: format!("it was opened again, but cannot be read: {error:#}"),
                        hint: "Relay tries again on each pass; if this lasts, run `relay doctor`"
                            .into(),
                    });
                    continue;
                }
            };
            let (Some(brief), Some(id)) = (brief, &filed.id) else { continue };
            if self.position(id).is_none() {
                let name = filed.path.rsplit('/').next().unwrap_or_default();
                let path = self.free(&format!("{QUEUE}/{name}"));
                self.intake.vacated.push(filed.path.clone());
                self.push(Item { path, id: id.clone(), brief: brief.clone() });
            }
        }
    }

    /// Takes in a file that a person pushed into `queue/`.
    fn adopt(&mut self, path: &str, blob: &str, mut brief: Brief) -> Result<(), Problem> {
        if let Some((id, other)) = brief.id.as_ref().and_then(|id| Some((id, self.holder(id)?))) {
            return Err(duplicate(path, &brief, id, &other));
        }
        if brief.status == Status::Draft {
            match brief.id.clone() {
                Some(id) => self.push(Item { path: path.into(), id, brief }),
                None => self.intake.drafts.push(path.into()),
            }
            return Ok(());
        }
        if brief.id.is_none() {
            brief = brief.into_drop();
        }
        self.add(path.into(), path, blob, brief);
        Ok(())
    }

    fn take(
        &mut self,
        index: usize,
        dropped: &Dropped,
        brief: &Result<Brief, Problem>,
    ) -> Result<(), Problem> {
        if let Some((id, news)) = self.taken_before(dropped, brief.as_ref().ok()) {
            self.intake.news.extend(id.zip(news));
            self.intake.taken.push(dropped.clone());
            return Ok(());
        }
        let brief = brief.clone()?;
        if let Some(found) =
            relay_credentials::find(&String::from_utf8_lossy(&dropped.bytes), &[]).first()
        {
            let cause = format!("it holds {}, and briefs are pushed", found.kind);
            let hint = "take that out".into();
            return Err(Problem {
                file: dropped.path.clone(),
                line: Some(found.line),
                cause,
                hint,
            });
        }
        let line = brief.line_of("Blocked-by");
        let id = match self.edited_by(dropped, &brief)? {
            Some(at) => self.edit(at, dropped, brief),
            None if brief.status == Status::Draft => {
                self.intake.keep_next_steps |= dropped.origin == Origin::Pushed;
                self.intake.drafts.push(dropped.path.clone());
                return Ok(());
            }
            None => {
                let path = self.place(dropped, &brief);
                self.add(path, &dropped.path, &dropped.blob, brief)
            }
        };
        self.came_from.insert(id, (index, line));
        self.intake.taken.push(dropped.clone());
        Ok(())
    }

    /// The brief that this very text became, if it was taken before, and what its author should
    /// hear of that.
    fn taken_before(
        &self,
        dropped: &Dropped,
        brief: Option<&Brief>,
    ) -> Option<(Option<BriefId>, Option<String>)> {
        let local = dropped.origin == Origin::Checkout;
        let again = || {
            local.then(|| {
                format!("has the same text as {}, which is not queued twice", dropped.path)
            })
        };
        for item in self.index.with_file(&dropped.blob).map(|at| &self.intake.items[at]) {
            let source = item.brief.ledger.source.as_ref();
            let Some(source) = source.filter(|source| source.blobs.contains(&dropped.blob)) else {
                continue;
            };
            let own_file = [&source.path, &item.path].contains(&&dropped.path);
            // An earlier text in the brief's own file is an edit, which undoes a later one.
            let undoes = local && own_file && source.blobs.last() != Some(&dropped.blob);
            return (!undoes).then(|| (Some(item.id.clone()), again().filter(|_| !own_file)));
        }
        // A finished chore that is handed in under a new name, as `relay add` does, is wanted
        // again.
        let may_be_new = local && brief.is_some_and(|brief| brief.id.is_none());
        let holds = |file: &&Finished| {
            let source = file.source.as_ref().filter(|(_, blobs)| blobs.contains(&dropped.blob));
            source.is_some_and(|(path, _)| *path == dropped.path || !may_be_new)
        };
        let finished = self.blobs.done.get(&*dropped.blob).into_iter().flatten();
        if let Some(done) = finished.copied().find(holds) {
            return Some((done.id.clone(), again()));
        }
        self.blobs.queued.get(&*dropped.blob)?.contains(&&*dropped.path).then_some((None, None))
    }

    /// The item that a drop is an edit of, if any.
    fn edited_by(&self, dropped: &Dropped, brief: &Brief) -> Result<Option<usize>, Problem> {
        let same_path = |item: &Item| {
            let source =
                item.brief.ledger.source.as_ref().is_some_and(|source| source.path == dropped.path);
            // People write one brief after another into NEXT-STEPS.md, so there the path alone says
            // nothing.
            let again = brief.id.is_none()
                && item.brief.title == brief.title
                && brief.title != "NEXT-STEPS";
            if dropped.path == NEXT_STEPS {
                source && again
            } else {
                source || item.path == dropped.path
            }
        };
        if let Some((id, other)) = brief.id.as_ref().and_then(|id| Some((id, self.holder(id)?))) {
            let edits = |at: &usize| {
                let item = &self.intake.items[*at];
                same_path(item) || may_edit(dropped, brief, &item.brief)
            };
            return self
                .position(id)
                .filter(edits)
                .map(Some)
                .ok_or_else(|| duplicate(&dropped.path, brief, id, &other));
        }
        Ok(self.index.with_file(&dropped.path).find(|&at| same_path(&self.intake.items[at])))
    }

    fn edit(&mut self, at: usize, dropped: &Dropped, mut new: Brief) -> BriefId {
        let item = &mut self.intake.items[at];
        let id = new.id.get_or_insert_with(|| item.id.clone()).clone();
        new.ledger.source = item.brief.ledger.source.clone();
        if id == item.id {
            new.keep_history_of(&item.brief);
        }
        let source = new
            .ledger
            .source
            .get_or_insert_with(|| Source { path: dropped.path.clone(), blobs: Vec::new() });
        source.blobs.push(dropped.blob.clone());
        item.id = id.clone();
        item.brief = new;
        self.index.note(at, item);
        self.intake.news.push((id.clone(), format!("is edited, from {}", dropped.path)));
        id
    }

    /// A drop replaces a pushed file of its name only if that is no brief of the queue: a draft, or
    /// unreadable.
    fn place(&mut self, dropped: &Dropped, brief: &Brief) -> String {
        if dropped.path == NEXT_STEPS {
            let number = brief
                .id
                .as_ref()
                .map_or_else(|| self.last_number.saturating_add(1).to_string(), BriefId::key);
            return self.free(&format!(
                "{QUEUE}/{}.md",
                format!("{number}-{}", slug(&brief.title)).trim_end_matches('-')
            ));
        }
        self.intake.problems.retain(|problem| problem.file != dropped.path);
        dropped.path.clone()
    }

    fn add(&mut self, path: String, from: &str, blob: &str, mut brief: Brief) -> BriefId {
        let free = |old: &&Brief| old.id.as_ref().is_some_and(|id| self.holder(id).is_none());
        let old = self
            .earlier
            .get(&path)
            .filter(|old| brief.id.is_none() || brief.id == old.id)
            .filter(free);
        if let Some(old) = old {
            brief.id = old.id.clone();
            brief.keep_history_of(old);
        }
        let news =
            if old.is_some() { "is edited".into() } else { format!("is queued: {}", brief.title) };
        let id = brief.id.get_or_insert_with(|| {
            self.last_number = self.last_number.saturating_add(1);
            BriefId::from_number(self.last_number)
        });
        let id = id.clone();
        let source = brief
            .ledger
            .source
            .get_or_insert_with(|| Source { path: from.into(), blobs: Vec::new() });
        source.blobs.push(blob.into());
        self.intake.news.push((id.clone(), news));
        self.push(Item { path, id: id.clone(), brief });
        id
    }

    /// Reports the pushed briefs that would wait for ever, and returns the drops that would.
    /// `note` hears of each fault, with its file and brief.
    fn check_blockers(
        &mut self,
        drops: &[Dropped],
        note: &mut dyn FnMut(&str, &BriefId, &BlockerFault),
    ) -> Vec<(usize, Problem)> {
        let waits = |item: &Item| {
            let open = item.brief.status == Status::Open;
            (item.id.clone(), if open { item.brief.blocked_by.clone() } else { Vec::new() })
        };
        let open: Vec<_> = self.intake.items.iter().map(waits).collect();
        // A rejected blocker is known too. Watch blocks the briefs that wait for it.
        let blockers = self.intake.items.iter().flat_map(|item| &item.brief.blocked_by);
        let is_finished =
            |id: &&BriefId| self.papers.is_done(id) || self.papers.done.find(id).is_some();
        let done: Vec<BriefId> = blockers.filter(is_finished).cloned().collect();
        let mut refused = Vec::new();
        // A new drop that is refused is no blocker any more.
        let is_new =
            |id: &BriefId| self.came_from.contains_key(id) && self.papers.find(id).is_none();
        for (id, fault) in with_dependants(main_blocker_faults(&open, &done), &open, is_new) {
            let Some(item) = self.position(&id).map(|at| &self.intake.items[at]) else { continue };
            let cause = fault.to_string();
            let hint = "fix its Blocked-by line".into();
            let problem = Problem {
                file: item.path.clone(),
                line: item.brief.line_of("Blocked-by"),
                cause,
                hint,
            };
            match self.came_from.get(&id) {
                Some(&(index, line)) => {
                    note(&drops[index].path, &id, &fault);
                    refused.push((
                        index,
                        Problem { file: drops[index].path.clone(), line, ..problem },
                    ));
                }
                None => {
                    note(&problem.file, &id, &fault);
                    self.intake.problems.push(problem);
                }
            }
        }
        refused
    }

    fn push(&mut self, item: Item) {
        self.index.note(self.intake.items.len(), &item);
        self.intake.items.push(item);
    }

    fn position(&self, id: &BriefId) -> Option<usize> {
        self.index.with_id(id).find(|&at| self.intake.items[at].id == *id)
    }

    /// The file of the brief that has this identity already.
    fn holder(&self, id: &BriefId) -> Option<String> {
        let done = || self.papers.done.find(id).map(|filed| filed.path.clone());
        self.position(id).map(|at| self.intake.items[at].path.clone()).or_else(done)
    }

    fn free(&self, path: &str) -> String {
        let filed = |name: &str| self.papers.queue.iter().any(|filed| filed.path == name);
        free_path(path, |name| {
            filed(name) || self.intake.items.iter().any(|item| item.path == name)
        })
    }
}
