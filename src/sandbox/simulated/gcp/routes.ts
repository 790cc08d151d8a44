import type { Surroundings } from '../cloud.ts';
import { image, machineType } from './catalog.ts';
import type { Fleet } from './fleet.ts';
import { renderGroup, renderInstance, zoneOf } from './group.ts';
import { Membership } from './membership.ts';
import type { Call, Project } from './project.ts';
import { filterOf, LINK, nameOf, notFound, pageOf } from './protocol.ts';

type Route = (project: Project, call: Call) => object;

function list(kind: string, items: readonly Readonly<Record<string, unknown>>[], { path, query }: Call): object {
  return {
    kind: `compute#${kind}List`,
    id: path,
    selfLink: LINK + path,
    ...pageOf(items.filter(filterOf(query)), query),
  };
}

/** By method and path within the project, with `*` for a name. */
export function createRoutes(
  surroundings: Surroundings,
  fleet: Fleet,
  releases: ReadonlyMap<string, number>,
): Partial<Record<string, Route>> {
  const membership = new Membership(surroundings, fleet);
  const projectOf = (path: string): string => path.split('/')[1] ?? '';
  const getOperation: Route = (project, { path }) => project.operations.get(path);
  const listOperations: Route = (project, call) => list('operation', project.operations.list(call.path), call);

  return {
    'GET global/operations': listOperations,
    'GET zones/operations': listOperations,
    'GET global/operations/*': getOperation,
    'GET zones/operations/*': getOperation,
    'POST global/operations/*/wait': getOperation,
    'POST zones/operations/*/wait': getOperation,

    'GET global/images/*': (_, { path }) => image(projectOf(path), nameOf(path)),
    'GET global/imageFamilies/*': (_, { path }) =>
      image(projectOf(path), `${nameOf(path)}-v${releases.get(nameOf(path)) ?? 1}`, nameOf(path)),
    'GET zones/machineTypes/*': (_, { path }) =>
      machineType(path, surroundings.quirk('gcp.machineTypesStateArchitecture', true)),

    'POST global/instanceTemplates': (project, call) => project.insertTemplate(call),
    'GET global/instanceTemplates': (project, call) =>
      list(
        'instanceTemplate',
        [...project.templates.values()].map(({ resource }) => resource),
        call,
      ),
    'GET global/instanceTemplates/*': (project, { path }) => project.template(path).resource,
    'DELETE global/instanceTemplates/*': (project, call) => project.deleteTemplate(call),

    'POST zones/instanceGroupManagers': (project, call) => project.insertGroup(call),
    'GET zones/instanceGroupManagers': (project, call) =>
      list(
        'instanceGroupManager',
        [...project.groups.values()].filter(({ path }) => path.startsWith(call.path)).map(renderGroup),
        call,
      ),
    'GET zones/instanceGroupManagers/*': (project, { path }) => renderGroup(project.group(path)),
    'PATCH zones/instanceGroupManagers/*': (project, call) => project.patchGroup(call),
    'DELETE zones/instanceGroupManagers/*': (project, call) => project.deleteGroup(call),
    'POST zones/instanceGroupManagers/*/listManagedInstances': (project, call) => membership.list(project, call),
    'POST zones/instanceGroupManagers/*/resize': (project, call) => membership.resize(project, call),
    'POST zones/instanceGroupManagers/*/createInstances': (project, call) => membership.createInstances(project, call),
    'POST zones/instanceGroupManagers/*/deleteInstances': (project, call) => membership.deleteInstances(project, call),

    'GET zones/instances/*': (project, { path }) => {
      const key = nameOf(path);
      const member =
        fleet.find(key) ?? [...project.groups.values()].find(({ members }) => members.has(key))?.members.get(key);
      if (!member?.vm || !path.startsWith(`${zoneOf(member.group)}/`)) throw notFound(path);
      return renderInstance(member, member.vm);
    },
  };
}
