import { z } from 'zod';
import { about, DNS_SUBDOMAIN, flag, intOrString, type IntOrString, list, MAX_REPLICAS, text } from './fields.ts';
import { exactlyOne, format, immutable, matches, on } from './rules.ts';

const ID_RANGE = { minimum: 1, maximum: Number.MAX_SAFE_INTEGER };

function nameOrID(description: string): IntOrString {
  return intOrString({ description, ...ID_RANGE, minLength: 1, maxLength: 255 });
}

function id(description: string): IntOrString {
  return intOrString({ description, ...ID_RANGE, pattern: '^[1-9][0-9]{0,14}$' });
}

// No leading zeros, which some programs read as octal.
const OCTET = String.raw`(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const IPV4 = String.raw`${OCTET}(\.${OCTET}){3}`;
const ADDRESSES = new RegExp(`^${IPV4}(-${IPV4})?$`);
const numberAt = (first: number): string =>
  [0, 1, 2, 3].map((index) => `int(o[${first + index}]) * ${256 ** (3 - index)}`).join(' + ');

const addresses = text(
  'One IPv4 address, or a range with both ends included.',
  64,
  format(ADDRESSES, 'an IPv4 address or a range such as 172.16.0.80-172.16.0.89, with no spaces or leading zeros'),
  {
    rule:
      `!${matches('self', ADDRESSES)} || ` +
      `!self.contains('-') || [self.replace('-', '.').split('.')].all(o, ${numberAt(0)} <= ${numberAt(4)})`,
    message: 'a range must give its lower address first',
  },
);

export const hetznerSchema = z
  .object({
    location: text('The location.', 32, format(/^[a-z]+\d*$/, 'a location in lower case, such as fsn1')),
    namePrefix: text(
      "Servers are named PREFIX-1, PREFIX-2 and so on. Omitted: the pool's name.",
      58,
      format(DNS_SUBDOMAIN, 'a host name in lower case, with no final "-"'),
    ).optional(),
    image: z
      .object({
        selector: text(
          'A label selector. The newest snapshot that matches is pinned in status.image.',
          512,
          format(/^[-\w./=!(), ]*\w[-\w./=!(), ]*$/, 'a label selector, such as type=infra'),
        ).optional(),
        name: text(
          "The name of one of Hetzner's images.",
          128,
          format(/^\w[-\w.]*$/, "an image's name, such as debian-12"),
        ).optional(),
        id: id("An image's id.").optional(),
      })
      .meta(about("The image, resolved for the server type's architecture.", exactlyOne('selector', 'name', 'id'))),
    sshKeys: list('SSH keys for new servers.', 100, nameOrID("A key's name or id.")).optional(),
    firewalls: list('Firewalls for each server.', 5, nameOrID("A firewall's name or id.")).optional(),
    placementGroup: nameOrID("A placement group's name or id. A group holds at most 10 servers.").optional(),
    network: z
      .object({
        name: nameOrID("The network's name or id."),
        addresses: list(
          'Fixed private addresses; a new server takes the lowest free one. Omitted: Hetzner chooses.',
          MAX_REPLICAS,
          addresses,
        ).optional(),
      })
      .describe('The private network that each server joins.')
      .optional(),
    publicIPv4: flag('Gives each server a public IPv4 address.', true),
    publicIPv6: flag('Gives each server a public IPv6 network.', true),
    serverIDs: list('The servers to take over. Read only with adopt.', MAX_REPLICAS, id("A server's id.")).optional(),
  })
  .meta(
    about(
      'Runs the pool as numbered Hetzner Cloud servers in one location.',
      on(
        'network',
        'self.publicIPv4 || self.publicIPv6 || has(self.network)',
        'a server needs an address: set network, or turn publicIPv4 or publicIPv6 on',
      ),
      immutable('location'),
      immutable('namePrefix'),
    ),
  );

export type HetznerSpec = z.output<typeof hetznerSchema>;
