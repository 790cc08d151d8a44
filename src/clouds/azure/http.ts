import { createHttpHeaders, type HttpClient } from '@azure/core-rest-pipeline';
import type { Transport } from '../transport.ts';

/** Client options that make an SDK send through a transport, once. */
export function sendingThrough(transport: Transport): { httpClient: HttpClient; retryOptions: { maxRetries: 0 } } {
  const httpClient: HttpClient = {
    async sendRequest(request) {
      const { method, url } = request;
      const headers = request.headers.toJSON();
      // The SDKs ask for compression, which only their own client undoes.
      delete headers['accept-encoding'];
      const body = typeof request.body === 'string' ? request.body : undefined;
      const reply = await transport({ method, url, headers, body });
      return { request, status: reply.status, headers: createHttpHeaders(reply.headers), bodyAsText: reply.body };
    },
  };
  return { httpClient, retryOptions: { maxRetries: 0 } };
}
