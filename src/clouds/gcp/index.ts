import { createHash } from 'node:crypto';
import type { Cloud, CloudContext, CloudSettings } from '../driver.ts';
import { Account, Login } from './account.ts';
import { ComputeApi } from './api.ts';
import { GcpDriver } from './driver.ts';
import { tokenSource } from './identity.ts';
import { placeOf } from './marks.ts';

type Shared<Value> = Map<string, { readonly value: Value; readonly users: Set<object> }>;

function join<Value>(shared: Shared<Value>, key: string, user: object, create: () => Value): Value {
  const entry = shared.get(key) ?? { value: create(), users: new Set() };
  shared.set(key, entry);
  entry.users.add(user);
  return entry.value;
}

function leave(shared: Shared<unknown>, key: string, user: object): void {
  shared.get(key)?.users.delete(user);
  if (shared.get(key)?.users.size === 0) shared.delete(key);
}

export function createGcp(context: CloudContext, settings: CloudSettings['gcp']): Cloud {
  const logins: Shared<Login> = new Map();
  const accounts: Shared<Account> = new Map();

  return {
    connect(target, credentials) {
      const place = placeOf(target);
      const identity = createHash('sha256').update(JSON.stringify(credentials)).digest('hex');
      const login = join(logins, identity, place, () => new Login(tokenSource(context, settings, credentials)));
      const account = join(
        accounts,
        place.project,
        place,
        () => new Account(context, settings.endpoint, place.project),
      );
      const api = new ComputeApi(
        place,
        (priority, secret) => (request) => account.send(login, priority, request, secret),
      );
      const driver: GcpDriver = new GcpDriver(context, api, place, account.budget, () => {
        account.budget.forget(driver);
        leave(logins, identity, place);
        leave(accounts, place.project, place);
      });
      return driver;
    },
    budgets: () =>
      [...accounts].map(([account, { value }]) => ({ account, remaining: Math.floor(value.budget.remaining) })),
  };
}
