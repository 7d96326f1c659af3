// Issues, comments and review threads on GitHub. An issue is among `state.pulls`, since the two share their numbers.
const R = '/repos/{owner}/{repo}';
// An event has one of many forms, so its other fields cannot be made up from the description.
const ADDRESS = 'https://github.invalid/';
const EVENT = { id: 1, node_id: 'E', url: ADDRESS, commit_id: null, commit_url: null, performed_via_github_app: null };
const USER_ADDRESSES = ['avatar', 'html', 'followers', 'following', 'gists', 'starred', 'subscriptions', 'organizations', 'repos', 'events', 'received_events'];
const USER = { id: 1, node_id: 'U', gravatar_id: null, url: ADDRESS, type: 'User', site_admin: false };
for (const name of USER_ADDRESSES) USER[`${name}_url`] = ADDRESS;
const now = () => `${new Date().toISOString().slice(0, 19)}Z`;

export function conversation(state, list) {
  const find = (number) => state.pulls[number - 1];
  const show = ({ number, title, body, state, labels, login, updated }) =>
    ({ number, title, body, state, user: { login }, updated_at: updated, labels: labels.map((name) => ({ name })) });
  const showComment = ({ id, thread, login, body, at }) =>
    ({ id, body, user: { login }, created_at: at, updated_at: at, issue_url: `https://github.invalid/repos/owner/site/issues/${thread}` });
  const happen = (issue, login, event, more) => {
    issue.updated = now();
    issue.events.push({ ...EVENT, event, actor: { ...USER, login }, created_at: issue.updated, ...more });
  };
  const handlers = {
    [`GET ${R}/issues/comments`]: ({ url }) => list(url, state.comments.filter(({ at }) => at >= url.searchParams.get('since')).map(showComment)),
    [`GET ${R}/issues/{issue_number}/comments`]: ({ url, issue_number }) =>
      list(url, state.comments.filter(({ thread }) => thread === issue_number).map(showComment)),
    [`POST ${R}/issues/{issue_number}/comments`]: ({ issue_number, login, json }) => {
      state.comments.push({ id: state.comments.length + 1, thread: issue_number, login, body: json.body, at: now() });
      return { status: 201, body: showComment(state.comments.at(-1)) };
    },
    [`GET ${R}/issues`]: ({ url }) => {
      const isWanted = (issue) => issue.isIssue && issue.state === 'open' && issue.labels.includes(url.searchParams.get('labels'));
      return list(url, state.pulls.filter(isWanted).map(show));
    },
    [`POST ${R}/issues`]: ({ login, json }) => {
      state.pulls.push({ ...json, isIssue: true, number: state.pulls.length + 1, state: 'open', labels: [], events: [], login, updated: now() });
      return { status: 201, body: show(state.pulls.at(-1)) };
    },
    [`GET ${R}/issues/{issue_number}`]: ({ issue_number }) => ({ body: show(find(issue_number)) }),
    [`PATCH ${R}/issues/{issue_number}`]: ({ issue_number, login, json }) => {
      const issue = Object.assign(find(issue_number), json, { updated: now() });
      if (json.body) Object.assign(issue, { lastEditedAt: issue.updated, editor: { __typename: 'User', login } });
      // The description has no form for this event, so it borrows that of a label's.
      if (json.state === 'closed') happen(issue, login, 'closed', { label: { name: '', color: '' } });
      return { body: show(issue) };
    },
    [`POST ${R}/issues/{issue_number}/labels`]: ({ issue_number, login, json }) => {
      find(issue_number).labels.push(...json.labels);
      for (const name of json.labels) happen(find(issue_number), login, 'labeled', { label: { name, color: 'ffffff' } });
      return { body: [] };
    },
    [`GET ${R}/issues/{issue_number}/events`]: ({ url, issue_number }) => list(url, find(issue_number).events),
  };
  const thread = (review) => ({ path, body }) => ({
    isResolved: false, path, line: 1,
    comments: { nodes: [{ body, state: 'SUBMITTED', author: { __typename: 'User', login: review.login }, pullRequestReview: { fullDatabaseId: `${review.id}` } }] },
  });
  const resolvers = {
    issue: ({ number }) => find(number),
    pullRequest: ({ number }) => {
      const nodes = state.reviews.filter(({ pull }) => pull === number).flatMap((review) => (review.comments ?? []).map(thread(review)));
      return { reviewThreads: { pageInfo: { hasNextPage: false }, nodes } };
    },
  };
  return { handlers, resolvers };
}
