// Project 1 of `owner`, as resolvers for GitHub's GraphQL schema.
import { must } from './serve.mjs';

const columns = ['Backlog', 'Ready', 'In progress', 'Done', 'Blocked'];

function item({ id, column, draft, title, body = '', author = 'owner', labels = [], repo = 'owner/site' }) {
  const person = { __typename: 'User', login: author };
  const issue = { __typename: 'Issue', number: id, closed: false, author: person, repository: { nameWithOwner: repo } };
  const content = draft ? { __typename: 'DraftIssue', creator: person } : { ...issue, labels: { nodes: labels.map((name) => ({ name })) } };
  return {
    id: `PVTI_${id}`,
    type: draft ? 'DRAFT_ISSUE' : 'ISSUE',
    fieldValueByName: column ? { __typename: 'ProjectV2ItemFieldSingleSelectValue', name: column } : null,
    content: { id: `TEXT_${id}`, title, body, ...content },
  };
}

export function board(state) {
  const card = (id) => state.cards[id.slice(5) - 1];
  const project = {
    id: 'PVT_1',
    viewerCanUpdate: true,
    field: { __typename: 'ProjectV2SingleSelectField', id: 'PVTSSF_1', options: columns.map((name, at) => ({ id: `${at}`, name })) },
    items: ({ first, after }) => {
      const from = Number(after ?? 0);
      must(first <= 100, 'a page holds at most 100');
      must(!state.trouble || from < state.trouble.from, state.trouble?.message);
      const pageInfo = { hasNextPage: from + first < state.cards.length, endCursor: `${from + first}` };
      return { pageInfo, nodes: state.cards.slice(from, from + first).map(item) };
    },
  };
  return {
    repositoryOwner: ({ login }) => (login === 'owner' ? { __typename: 'Organization', projectV2: project } : null),
    updateProjectV2ItemFieldValue: ({ input }) => {
      must(input.projectId === project.id && input.fieldId === project.field.id, 'no such field');
      const moved = card(input.itemId);
      moved.column = columns[input.value.singleSelectOptionId];
      moved.moves = `${moved.moves ?? ''}>${moved.column}`;
      return {};
    },
    addComment: ({ input }) => ((card(input.subjectId).comment = input.body), {}),
    updateProjectV2DraftIssue: ({ input }) => ((card(input.draftIssueId).body = input.body), {}),
  };
}
