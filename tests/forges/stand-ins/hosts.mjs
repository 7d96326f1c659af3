// Netlify, checked against its Swagger description, and Vercel, against the schemas in its SDK.
// A test adds deploys by a POST of {netlify: […], vercel: […]} to /control, and branch deploys by {branches: […]}.
import { pathToFileURL } from 'node:url';
import { Description, must, page, serve } from './serve.mjs';

const modules = `${process.env.SPECS}/node_modules`;
const netlify = new Description(`${modules}/@netlify/open-api/dist/swagger.json`);
const sdk = (file) => import(pathToFileURL(`${modules}/@vercel/sdk/esm/${file}.js`));
const [models, { startCountingUnrecognized }] = await Promise.all([sdk('models/getdeploymentsop'), sdk('types/unrecognized')]);
// Newest first.
const deploys = { netlify: [], vercel: [] };

// A new site deploys only its production branch.
const build_settings = { repo_branch: 'main', allowed_branches: ['main'] };

const handlers = {
  'GET /sites/{site_id}': () => ({ body: { build_settings, published_deploy: deploys.netlify.find((made) => made.published_at) ?? {} } }),
  'GET /sites/{site_id}/deploys': ({ url }) => {
    const wanted = (made) => !url.searchParams.has('production') || made.context === 'production';
    const { items, headers } = page(url, deploys.netlify.filter(wanted), 100);
    return { body: items, headers };
  },
};

function vercel(url) {
  const numeric = ([key, value]) => [key, ['limit', 'since', 'until'].includes(key) ? Number(value) : value];
  const query = models.GetDeploymentsRequest$outboundSchema.strict().parse(Object.fromEntries([...url.searchParams].map(numeric)));
  const { sha, target, state, since = 0, until = Infinity, limit = 20 } = query;
  must(query.projectId === 'prj_1' && query.teamId === 'team_1', 'another project is asked for');
  const wanted = (made) =>
    [[sha, made.meta.githubCommitSha], [target, made.target], [state, made.readyState]].every(([asked, is]) => !asked || asked === is);
  const found = deploys.vercel.filter((made) => wanted(made) && made.created >= since && made.created < until);
  const deployments = found.slice(0, limit);
  const body = { deployments, pagination: { count: deployments.length, prev: null, next: found.length > limit ? deployments.at(-1).created : null } };
  // The SDK makes up what is missing or of the wrong type, and counts how often.
  const counter = startCountingUnrecognized();
  models.GetDeploymentsResponseBody$inboundSchema.parse(body);
  must(counter.end() === 0, 'the reply departs from the schema');
  return { body };
}

serve((request) => {
  const { url, headers, json } = request;
  if (url.pathname === '/control') {
    build_settings.allowed_branches.push(...(json.branches ?? []));
    for (const made of json.netlify ?? []) {
      deploys.netlify.unshift({ id: `d${deploys.netlify.length}`, name: 'shop', created_at: new Date().toISOString(), ...made });
    }
    for (const made of json.vercel ?? []) {
      const created = Math.max(Date.now(), (deploys.vercel[0]?.created ?? 0) + 1);
      const usual = { uid: 'dpl', name: 'shop', projectId: 'prj_1', type: 'LAMBDAS', creator: { uid: 'u' }, inspectorUrl: null, url: 'shop.invalid' };
      deploys.vercel.unshift({ ...usual, created, createdAt: created, ...made });
    }
    return { body: {} };
  }
  if (headers.authorization !== 'Bearer stand-in-token') return { status: 401, body: { message: 'Access Denied' } };
  return url.pathname === '/v7/deployments' ? vercel(url) : netlify.answer(handlers, url.pathname.replace('/api/v1', ''), request);
});
