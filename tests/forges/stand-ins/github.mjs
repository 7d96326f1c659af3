// GitHub, at the addresses of Enterprise Server, for the one repository owner/site. Its argument is a bare repository.
// A test sets the fields of `state` by a POST to /control; a list there is added to.
import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { board } from './board.mjs';
import { conversation } from './conversation.mjs';
import { Description, must, page, require, serve } from './serve.mjs';

const dir = process.argv[2];
const description = new Description(`${process.env.SPECS}/api.github.com.json`);
const state = {
  pulls: [], statuses: [], checks: [], deployments: [], reviews: [], comments: [],
  // Classic protection of main, and the types of the rules that a ruleset puts on it.
  protected: false, required: [], strict: false, approvals: 0, signatures: false, ruleset: [],
  squash: true, mergeCommits: true, actions: true, writers: [],
  // For how many more requests to merge the test merge is still being made.
  computing: 0,
  // With a merge queue: 'merge', 'drop' or 'stay', which is what becomes of an entry.
  queue: null,
  // `edit` changes one pull request, and `move` one card. `trouble` is {message, from}: an error for each page of cards from that offset on.
  cards: [], trouble: null,
};

const git = (...args) => execFileSync('git', ['--git-dir', dir, ...args], { encoding: 'utf8' }).trim();
const tryGit = (...args) => spawnSync('git', ['--git-dir', dir, ...args], { encoding: 'utf8' });
// Nothing packs this repository's refs.
const tip = (branch) => (existsSync(`${dir}/refs/heads/${branch}`) ? readFileSync(`${dir}/refs/heads/${branch}`, 'utf8').trim() : '');
const holds = (commit, ancestor) => tryGit('merge-base', '--is-ancestor', ancestor, commit).status === 0;
const now = () => new Date().toISOString();
const refuse = (status, message) => ({ status, body: { message } });
const guarded = (branch) => state.protected && branch === 'main';
const rulesOf = (branch) => (branch === 'main' ? [...state.ruleset, ...(state.queue ? ['merge_queue'] : [])] : []);

const conflicts = (pull) => tryGit('merge-tree', '--write-tree', tip(pull.base), pull.sha).status !== 0;

function show(pull) {
  if (pull.state === 'open') pull.sha = tip(pull.head) || pull.sha;
  const behind = pull.state === 'open' && guarded(pull.base) && state.strict && !holds(pull.sha, tip(pull.base));
  const { number, title, body = null, merged, draft = false, labels = [] } = pull;
  const known = pull.state === 'open' && !state.computing;
  return {
    number, title, body, node_id: `PR_${number}`, state: pull.state, draft, labels: labels.map((name) => ({ name, archived_at: null, archived_by: null })),
    html_url: `https://github.invalid/owner/site/pull/${number}`,
    head: { ref: pull.head, sha: pull.sha, repo: { id: pull.fork ? 2 : 1 } },
    base: { ref: pull.base, repo: { id: 1 } },
    merged: !!merged, merged_at: merged ? now() : null, merge_commit_sha: merged ?? 'f'.repeat(40),
    mergeable: known ? !pull.conflicts : null, mergeable_state: !known ? 'unknown' : behind ? 'behind' : 'clean',
  };
}

function obstacle(pull) {
  const passed = (name) =>
    state.checks.findLast((run) => run.head_sha === pull.sha && run.name === name)?.conclusion === 'success';
  const lacking = state.required.find((name) => !passed(name));
  pull.conflicts = conflicts(pull);
  if (pull.state !== 'open' || state.computing || pull.conflicts) return 'Pull Request is not mergeable';
  if (pull.draft) return 'Pull Request is still a draft';
  if (!guarded(pull.base)) return null;
  if (lacking || show(pull).mergeable_state === 'behind') return `Required status check "${lacking}" is expected.`;
  return state.approvals ? 'At least 1 approving review is required by reviewers with write access.' : null;
}

// Each commit but the merges is made again on the base, with its own message.
function rebase(pull) {
  let head = tip(pull.base);
  for (const commit of git('rev-list', '--reverse', '--no-merges', `${head}..${pull.sha}`).split('\n')) {
    // With the commit's parent as their only ancestor, merging the two picks just that commit.
    const ours = git('commit-tree', `${head}^{tree}`, '-p', `${commit}^`, '-m', 'ours');
    head = git('commit-tree', git('merge-tree', '--write-tree', ours, commit), '-p', head, '-m', git('log', '-1', '--format=%B', commit));
  }
  return head;
}

function merge(pull, method, message) {
  const base = tip(pull.base);
  const parents = ['-p', base, ...(method === 'merge' ? ['-p', pull.sha] : [])];
  const tree = git('merge-tree', '--write-tree', base, pull.sha);
  pull.merged = method === 'rebase' ? rebase(pull) : git('commit-tree', tree, ...parents, '-m', message);
  git('update-ref', `refs/heads/${pull.base}`, pull.merged, base);
  pull.state = 'closed';
}

const list = (url, items, wrap = (shown) => shown) => {
  const { items: shown, headers } = page(url, items, 30);
  return { body: wrap(shown, items.length), headers };
};
const R = '/repos/{owner}/{repo}';
const talk = conversation(state, list);
const handlers = {
  ...talk.handlers,
  [`GET ${R}`]: () => ({
    body: { allow_squash_merge: state.squash, allow_merge_commit: state.mergeCommits, allow_rebase_merge: true, permissions: { push: true } },
  }),
  [`GET ${R}/actions/permissions`]: () => ({ body: { enabled: state.actions } }),
  [`GET ${R}/collaborators/{username}/permission`]: ({ username }) =>
    ({ body: { permission: username === 'owner' ? 'admin' : state.writers.includes(username) ? 'write' : 'read', user: null } }),
  [`GET ${R}/branches/{branch}`]: ({ branch }) => {
    const required_status_checks = { contexts: guarded(branch) ? state.required : [] };
    const protection = { enabled: guarded(branch), required_status_checks };
    const body = { name: branch, commit: { sha: tip(branch) }, protected: guarded(branch) || rulesOf(branch).length > 0, protection };
    return tip(branch) ? { body } : refuse(404, 'Branch not found');
  },
  [`GET ${R}/rules/branches/{branch}`]: ({ url, branch }) => list(url, rulesOf(branch).map((type) => ({ type }))),
  [`GET ${R}/pulls`]: ({ url }) => {
    const [wanted, head] = [url.searchParams.get('state') ?? 'open', url.searchParams.get('head')];
    const found = state.pulls.filter((pull) => !pull.isIssue && ['all', pull.state].includes(wanted) && (!head || head === `owner:${pull.head}`));
    return list(url, found.map(show).map(({ merged, mergeable, mergeable_state, ...rest }) => rest).reverse());
  },
  [`POST ${R}/pulls`]: ({ json }) => {
    const invalid = (message) => ({ status: 422, body: { message: 'Validation Failed', errors: [{ code: 'custom', message }] } });
    if (!tip(json.head) || !tip(json.base)) return invalid('head or base is invalid');
    if ([...(json.body ?? '')].length > 65536) return invalid('body is too long');
    if (holds(tip(json.base), tip(json.head))) return invalid(`No commits between ${json.base} and ${json.head}`);
    if (state.pulls.some((pull) => pull.state === 'open' && pull.head === json.head)) {
      return invalid(`A pull request already exists for owner:${json.head}.`);
    }
    state.pulls.push({ ...json, number: state.pulls.length + 1, state: 'open' });
    return { status: 201, body: show(state.pulls.at(-1)) };
  },
  [`GET ${R}/pulls/{pull_number}`]: ({ pull_number }) =>
    state.pulls[pull_number - 1]?.head ? { body: show(state.pulls[pull_number - 1]) } : refuse(404, 'Not Found'),
  [`PATCH ${R}/pulls/{pull_number}`]: ({ pull_number, json }) => ({ body: show(Object.assign(state.pulls[pull_number - 1], json)) }),
  [`GET ${R}/pulls/{pull_number}/reviews`]: ({ url, pull_number }) => {
    const given = state.reviews.filter((review) => review.pull === Number(pull_number));
    return list(url, given.map(({ id, login, verdict, body = '' }) => ({ id, user: { login }, state: verdict, body, author_association: 'MEMBER' })));
  },
  [`PUT ${R}/pulls/{pull_number}/merge`]: ({ pull_number, json }) => {
    const pull = state.pulls[pull_number - 1];
    if (show(pull).head.sha !== (json.sha ?? pull.sha)) return refuse(409, 'Head branch was modified. Review and try the merge again.');
    if (state.queue) return refuse(405, 'Changes must be made through the merge queue');
    if (json.merge_method === 'squash' && !state.squash) return refuse(405, 'Squash merges are not allowed on this repository.');
    if (json.merge_method === 'merge' && !state.mergeCommits) return refuse(405, 'Merge commits are not allowed on this repository.');
    const refusal = obstacle(pull);
    state.computing = Math.max(0, state.computing - 1);
    if (refusal) return refuse(405, refusal);
    merge(pull, json.merge_method, `${json.commit_title ?? pull.title}\n\n${json.commit_message ?? pull.body ?? ''}`);
    return { body: { sha: pull.merged, merged: true, message: 'Pull Request successfully merged' } };
  },
  [`GET ${R}/commits/{ref}/status`]: ({ url, ref }) =>
    list(url, state.statuses.filter((status) => status.sha === ref), (statuses, total_count) => ({ state: 'pending', statuses, total_count })),
  [`GET ${R}/commits/{ref}/check-runs`]: ({ url, ref }) => {
    const run = ({ log, ...rest }) => ({
      status: rest.conclusion ? 'completed' : 'in_progress', check_suite: { id: 1 }, app: { slug: 'github-actions' }, ...rest,
    });
    const runs = state.checks.filter((check) => check.head_sha === ref).map(run).reverse();
    return list(url, runs, (check_runs, total_count) => ({ check_runs, total_count }));
  },
  [`GET ${R}/actions/runs`]: ({ url }) => {
    const ran = state.checks.some((check) => check.head_sha === url.searchParams.get('head_sha'));
    const runs = ran ? [{ name: 'CI', check_suite_id: 1, event: 'pull_request', status: 'completed' }] : [];
    return list(url, runs, (workflow_runs, total_count) => ({ workflow_runs, total_count }));
  },
  [`GET ${R}/actions/jobs/{job_id}/logs`]: ({ url, job_id }) => ({ status: 302, headers: { location: `${url.origin}/logs/${job_id}` } }),
  [`GET ${R}/deployments`]: ({ url }) => {
    const found = state.deployments.filter((made) => made.sha === (url.searchParams.get('sha') ?? made.sha));
    return list(url, found.map(({ statuses, ...made }) => ({ created_at: now(), ...made })).reverse());
  },
  [`GET ${R}/deployments/{deployment_id}/statuses`]: ({ url, deployment_id }) => list(url, state.deployments[deployment_id - 1].statuses),
};

let schema;
async function graphql({ query, variables }) {
  const { buildClientSchema, graphql } = require('graphql');
  schema ??= buildClientSchema(require(`${process.env.SPECS}/node_modules/@octokit/graphql-schema/schema.json`));
  const pullOf = (id) => state.pulls[id.slice(3) - 1];
  const rootValue = {
    ...board(state),
    repository: () => ({
      ...talk.resolvers,
      ref: ({ qualifiedName }) => {
        const rule = { requiresSignatures: state.signatures, requiresLinearHistory: false };
        return { refUpdateRule: guarded(qualifiedName.replace('refs/heads/', '')) ? rule : null };
      },
    }),
    // An entry stays for two looks. The queue writes its own message.
    node: ({ id }) => {
      const pull = pullOf(id);
      if (pull.queued && ++pull.queued > 3 && state.queue !== 'stay') {
        pull.queued = 0;
        if (state.queue === 'merge') merge(pull, 'squash', `${pull.title} (#${pull.number})`);
      }
      return { __typename: 'PullRequest', isInMergeQueue: !!pull.queued };
    },
    enqueuePullRequest: ({ input }) => {
      const pull = pullOf(input.pullRequestId);
      must(input.expectedHeadOid === show(pull).head.sha && !obstacle(pull), 'Pull request is not mergeable');
      pull.queued = 1;
      return {};
    },
    dequeuePullRequest: ({ input }) => ((pullOf(input.id).queued = 0), {}),
  };
  const body = await graphql({ schema, source: query, rootValue, variableValues: variables });
  must(body.data, JSON.stringify(body.errors));
  return { body };
}

function gitOverHttp({ method, url, headers, raw }) {
  const env = {
    ...process.env, GIT_PROJECT_ROOT: dir, GIT_HTTP_EXPORT_ALL: '1', REMOTE_USER: 'owner', REQUEST_METHOD: method,
    PATH_INFO: url.pathname.replace('/owner/site.git', ''), QUERY_STRING: url.search.slice(1),
    CONTENT_TYPE: headers['content-type'], HTTP_CONTENT_ENCODING: headers['content-encoding'], GIT_PROTOCOL: headers['git-protocol'],
  };
  const output = spawnSync('git', ['http-backend'], { env, input: raw }).stdout;
  const end = output.indexOf('\r\n\r\n');
  return { body: output.subarray(end + 4), headers: Object.fromEntries(`${output.subarray(0, end)}`.split('\r\n').map((line) => line.split(': '))) };
}

serve((request) => {
  const { url, headers, json } = request;
  if (url.pathname.startsWith('/owner/site.git/')) return gitOverHttp(request);
  if (url.pathname === '/control') {
    for (const [name, value] of Object.entries(json)) {
      const add = (item) => state[name].push(item.constructor === Object ? { id: state[name].length + 1, ...item } : item);
      if (Array.isArray(value)) value.forEach(add);
      else if (name === 'edit') Object.assign(state.pulls[value.number - 1], value);
      else if (name === 'move') Object.assign(state.cards[value.card - 1], value);
      else state[name] = value;
    }
    if (json.show) return { body: state[json.show] };
    return { body: state.pulls };
  }
  if (url.pathname.startsWith('/logs/')) {
    must(!headers.authorization, 'the token followed a redirect to another site');
    return { body: state.checks[url.pathname.slice(6) - 1].log ?? '' };
  }
  request.login = headers.authorization === 'Bearer stand-in-token' ? 'owner' : headers.authorization?.split('Bearer token-of-')[1];
  if (!request.login) return refuse(401, 'Bad credentials');
  must(headers['x-github-api-version'] === '2022-11-28', 'no API version is named');
  if (url.pathname === '/api/graphql') return graphql(json);
  const reply = description.answer(handlers, decodeURIComponent(url.pathname.replace('/api/v3', '')), request);
  const etag = `"${createHash('sha1').update(JSON.stringify(reply)).digest('hex')}"`;
  if (request.method !== 'GET' || reply.status !== 200) return reply;
  return headers['if-none-match'] === etag ? { status: 304 } : { ...reply, headers: { ...reply.headers, etag } };
});
