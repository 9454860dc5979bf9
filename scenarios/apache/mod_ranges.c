// SPDX-License-Identifier: MIT
/* The prints that a developer would add, to see which ranges clients ask for. */
#include <httpd.h>

#include <http_config.h>
#include <http_request.h>
#include <stdio.h>

static int print_range(request_rec *request)
{
	const char *range = apr_table_get(request->headers_in, "Range");

	if (range)
		fprintf(stderr, "range of %s: %s\n", request->uri, range);
	return DECLINED;
}

static void register_hooks(apr_pool_t *pool)
{
	ap_hook_fixups(print_range, NULL, NULL, APR_HOOK_MIDDLE);
}

module ranges_module = { STANDARD20_MODULE_STUFF, .register_hooks = register_hooks };
