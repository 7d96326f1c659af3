// What the stand-ins share: a loopback server, and checks against a published description.
// Whatever departs from the description is answered with status 599 and listed at /faults.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';

export const require = createRequire(`${process.env.SPECS}/`);
const faults = [];

// `answer` gets a request and gives {status, body, headers}. The address is the first line of output.
export function serve(answer) {
  const server = createServer(async (incoming, out) => {
    const chunks = [];
    for await (const chunk of incoming) chunks.push(chunk);
    const url = new URL(incoming.url, `http://${incoming.headers.host}`);
    const raw = Buffer.concat(chunks);
    const json = incoming.headers['content-type'] === 'application/json' ? JSON.parse(raw) : undefined;
    let reply;
    try {
      const request = { method: incoming.method, url, headers: incoming.headers, raw, json };
      reply = url.pathname === '/faults' ? { body: faults } : await answer(request);
    } catch (error) {
      faults.push(`${incoming.method} ${incoming.url}: ${error.message}`);
      reply = { status: 599, body: { message: error.message } };
    }
    const { status = 200, body = '', headers } = reply;
    out.writeHead(status, headers).end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
  });
  server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
}

export function must(holds, complaint) {
  if (!holds) throw new Error(complaint);
}

// One page of a list, with its Link header.
export function page(url, items, usual) {
  const size = Math.min(100, Number(url.searchParams.get('per_page') ?? usual));
  const number = Number(url.searchParams.get('page') ?? 1);
  const next = new URL(url);
  next.searchParams.set('page', number + 1);
  const headers = items.length > number * size ? { link: `<${next}>; rel="next"` } : {};
  return { items: items.slice((number - 1) * size, number * size), headers };
}

// An OpenAPI 3 or Swagger 2 description.
export class Description {
  constructor(file) {
    this.spec = JSON.parse(readFileSync(file));
    this.ajv = new (require('ajv'))({ strict: false, validateSchema: false, logger: false, inlineRefs: false, code: { optimize: false } });
    require('ajv-formats')(this.ajv);
    this.compiled = new Map();
    this.added = new Set();
  }

  resolve(node) {
    return node?.$ref ? this.resolve(node.$ref.split('/').slice(1).reduce((at, key) => at[key], this.spec)) : node;
  }

  // A reference to one part of the description. Each part is compiled once, and only if it is needed.
  part({ $ref }) {
    const name = $ref.split('/').at(-1);
    if (!this.added.has(name)) {
      this.added.add(name);
      this.ajv.addSchema(this.whole({ $ref }), name);
    }
    return { $ref: name };
  }

  // The schema in the form that Ajv takes.
  whole(node) {
    const inner = (value) => (value?.$ref ? this.part(value) : this.whole(value));
    if (Array.isArray(node)) return node.map(inner);
    if (node === null || typeof node !== 'object') return node;
    const kept = Object.entries(this.resolve(node)).filter(([key]) => !['example', 'examples'].includes(key));
    const schema = Object.fromEntries(kept.map(([key, value]) => [key, inner(value)]));
    // `nullable` needs a type beside it, and does not reach into an enum.
    if (schema.nullable === true && !schema.type) {
      delete schema.nullable;
      return { anyOf: [{ type: 'null' }, schema] };
    }
    if (schema.nullable === true && schema.enum && !schema.enum.includes(null)) schema.enum.push(null);
    return schema;
  }

  check(what, schema, value, closed) {
    if (!this.compiled.has(schema)) {
      this.compiled.set(schema, this.ajv.compile({ ...this.whole(schema), ...(closed && { additionalProperties: false }) }));
    }
    const valid = this.compiled.get(schema);
    must(valid(value), `${what}: ${this.ajv.errorsText(valid.errors)}`);
  }

  // `value`, with each required field that it lacks made up.
  fill(node, value) {
    const schema = this.resolve(node);
    if (value === null || (value === undefined && schema.nullable && schema.type)) return null;
    if (schema.type === 'array') return (value ?? []).map((item) => this.fill(schema.items, item));
    if (schema.properties) {
      const names = new Set([...(schema.required ?? []), ...Object.keys(value ?? {})]);
      const field = (name) => (schema.properties[name] ? this.fill(schema.properties[name], value?.[name]) : value[name]);
      return Object.fromEntries([...names].map((name) => [name, field(name)]));
    }
    if (value && schema.allOf) return schema.allOf.reduce((filled, part) => this.fill(part, filled), value);
    if (value !== undefined) return value;
    const choices = schema.oneOf ?? schema.anyOf ?? schema.allOf;
    if (choices) return this.fill(choices[0]);
    const text = { uri: 'https://example.invalid/', 'date-time': '2026-01-01T00:00:00Z' }[schema.format] ?? 'x';
    return schema.enum?.[0] ?? { string: text, integer: 1, number: 1, boolean: false }[schema.type] ?? {};
  }

  // Answers by the handler named `METHOD /path/{with}/{places}`, and checks both the request and the reply.
  answer(handlers, path, request) {
    for (const [name, handler] of Object.entries(handlers)) {
      const [method, template] = name.split(' ');
      const pattern = template.replace('{branch}', '(?<branch>.+)').replace(/\{(\w+)\}/g, '(?<$1>[^/]+)');
      const found = method === request.method && path.match(`^${pattern}$`);
      if (!found) continue;
      const operation = this.spec.paths[template][method.toLowerCase()];
      const known = [...(this.spec.paths[template].parameters ?? []), ...(operation.parameters ?? [])];
      for (const key of request.url.searchParams.keys()) {
        must(known.some((parameter) => this.resolve(parameter).name === key), `no parameter ${key}`);
      }
      const asked = operation.requestBody?.content['application/json'].schema;
      if (asked) this.check('the request', asked, request.json, !asked.oneOf);
      const { status = 200, body, headers } = handler({ ...found.groups, ...request });
      const described = this.resolve(operation.responses[status]);
      must(described, `no status ${status} is described`);
      const schema = described.schema ?? described.content?.['application/json']?.schema;
      const filled = schema ? this.fill(schema, body) : body;
      if (schema) this.check('the reply', schema, filled);
      return { status, body: filled, headers };
    }
    throw new Error('the stand-in has no such route');
  }
}
