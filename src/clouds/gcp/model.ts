import { durationMs } from '../../api/duration.ts';
import { digest } from '../../model/digest.ts';
import type { Change } from '../../model/observation.ts';
import { ownerText } from '../../model/owner.ts';
import type { Blueprint } from '../driver.ts';
import { difference, differences } from './differences.ts';
import {
  gcpOf,
  type Mark,
  parseTemplatePath,
  type Place,
  readMark,
  templateName,
  templatePath,
  withMark,
} from './marks.ts';
import type { Reading } from './reading.ts';
import { type Group, nameOf, pathOf, type Template, templatePathOf } from './resources.ts';
import { type Fields, inherit, liveFields, templateProperties, wantedFields } from './template.ts';

/** The template and the group that a blueprint asks for, given what is there. */
export interface Model {
  readonly changes: readonly Change[];
  readonly fields: Fields;
  readonly template: Template;
  /** The body of an insert if the group is absent, otherwise of a patch. */
  readonly group: { readonly description: string } & Record<string, unknown>;
}

type Healing = Group['autoHealingPolicies'][number];

function wantedHealing(blueprint: Blueprint): Healing | undefined {
  const check = gcpOf(blueprint).healthCheck;
  return (
    check && { healthCheck: pathOf(check.url), initialDelaySec: Math.round(durationMs(check.initialDelay) / 1000) }
  );
}

const liveHealing = (group?: Group): Healing | undefined =>
  group?.autoHealingPolicies.find(({ healthCheck }) => healthCheck);

function nextMark(place: Place, blueprint: Blueprint, { group, mark, members }: Reading): Mark {
  const { owner } = blueprint;
  if (!group) return { owner, series: 0, previous: [], kept: [] };
  const keepsHealing = liveHealing(group) && !wantedHealing(blueprint) && (mark?.kept.includes('healthCheck') ?? true);
  const kept = keepsHealing ? ['healthCheck'] : [];
  if (mark) {
    const previous = [...new Set([...mark.previous, mark.owner.clusterID])].filter((id) => id !== owner.clusterID);
    return { ...mark, owner, previous, kept };
  }
  const paths = [templatePathOf(group), ...members.map(({ version }) => version?.instanceTemplate ?? '')];
  const series = 1 + Math.max(...paths.map((path) => parseTemplatePath(place, path)?.series ?? 0));
  return { owner, series, adopted: blueprint.model, previous: [], kept };
}

function newGroup(place: Place, blueprint: Blueprint, mark: Mark, instanceTemplate: string): Model['group'] {
  const healing = wantedHealing(blueprint);
  return {
    name: place.group,
    description: withMark('', mark),
    baseInstanceName: gcpOf(blueprint).baseInstanceName ?? place.group.slice(0, 58).replace(/-+$/, ''),
    targetSize: 0,
    versions: [{ instanceTemplate }],
    autoHealingPolicies: healing ? [healing] : [],
    updatePolicy: { type: 'OPPORTUNISTIC' },
    // Otherwise a preempted VM comes back from its old template, with a join token that may have expired.
    instanceLifecyclePolicy: { defaultActionOnFailure: 'REPAIR', forceUpdateOnRepair: 'YES' },
  };
}

export function modelOf(place: Place, blueprint: Blueprint, reading: Reading): Model {
  const { group, template: base, ownership } = reading;
  const mark = nextMark(place, blueprint, reading);
  const wanted = wantedFields(blueprint);
  const nameWith = (kept: readonly string[]): string =>
    templateName(place, mark.series, blueprint.model, digest([mark.owner, mark.previous, wanted, kept.toSorted()]));
  if (!group || !base) {
    const name = nameWith([]);
    return {
      changes: [{ field: 'gcp.group', to: place.group }],
      fields: wanted,
      template: { name, description: withMark('', mark), properties: templateProperties(wanted) },
      group: newGroup(place, blueprint, mark, templatePath(place, name)),
    };
  }

  const live = liveFields(base.properties);
  const madeByUs = parseTemplatePath(place, templatePathOf(group))?.series === mark.series;
  const keepable = madeByUs ? readMark(base.description)?.kept : undefined;
  const mayKeep = (key: string): boolean => keepable?.includes(key) ?? true;
  const { fields, kept } = inherit(wanted, live, mayKeep);
  const name = nameWith(kept);
  const path = templatePath(place, name);
  const description = withMark(group.description, mark);
  const healing = mark.kept.includes('healthCheck') ? liveHealing(group) : wantedHealing(blueprint);
  const healingChanges = difference('gcp.healthCheck', liveHealing(group), healing);

  const changes = [...healingChanges];
  if (ownership === 'unmarked') {
    const { baseInstanceName = group.baseInstanceName } = gcpOf(blueprint);
    changes.push(...difference('gcp.baseInstanceName', group.baseInstanceName, baseInstanceName));
    changes.push(...differences(live, inherit(wantedFields(blueprint, false), live, mayKeep).fields));
  } else if (templatePathOf(group) !== path) {
    changes.push(...differences(live, fields), { field: 'template', from: nameOf(templatePathOf(group)), to: name });
  }
  if (description !== group.description && blueprint.spec.mode === 'Manage') {
    changes.push({ field: 'owner', from: reading.mark && ownerText(reading.mark.owner), to: ownerText(mark.owner) });
  }
  return {
    changes,
    fields,
    template: {
      name,
      description: withMark('', { ...mark, kept }),
      properties: templateProperties(fields, base.properties),
    },
    group: {
      description,
      versions: [{ name: group.versions[0]?.name, instanceTemplate: path }],
      // The SDK drops an empty list, and GCP reads one empty policy as none.
      autoHealingPolicies: healingChanges.length > 0 ? [healing ?? {}] : undefined,
    },
  };
}
