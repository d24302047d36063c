# Ordinary jobs that span connectors, as the calls that a client would make for them. They are model-written, from the servers'
# tools and without a look at how addresses are found. Add jobs, but do not change one to improve its count.
#
# `outside` says that the job opens a page that is not the called server's vendor's.

# Jobs that open outside addresses.
- name: vendor status page
  ask: Checkout errors are up. Is it us or Stripe?
  outside: true
  calls:
    - datadog.search_datadog_monitors: {query: "status:alert service:checkout"}
    - datadog.search_datadog_logs: {query: "service:checkout status:error", from: now-1h}
    - fetch.fetch: {url: "https://status.stripe.com/"}
    - slack.slack_send_message: {channel_id: C04INCIDENT, message: "Stripe reports degraded payments: https://status.stripe.com/"}
- name: research a customer
  ask: Brief me on Larkspur before the renewal call.
  outside: true
  calls:
    - hubspot.search_crm_objects: {objectType: companies, query: Larkspur}
    - hubspot.get_crm_objects: {objectType: deals, objectIds: [9120041]}
    - fetch.fetch: {url: "https://www.larkspur.example/"}
    - fetch.fetch: {url: "https://www.larkspur.example/about"}
    - fetch.fetch: {url: "https://www.larkspur.example/news"}
- name: upgrade a dependency
  ask: Can we merge this Dependabot bump? Read the migration guide.
  outside: true
  calls:
    - github.pull_request_read: {method: get, owner: acme, repo: web, pullNumber: 812}
    - fetch.fetch: {url: "https://vite.dev/guide/migration"}
    - fetch.fetch: {url: "https://vite.dev/guide/migration", start_index: 5000}
    - github.get_file_contents: {owner: acme, repo: web, path: vite.config.ts}
    - fetch.fetch: {url: "https://vite.dev/config/build-options"}
    - github.add_issue_comment: {owner: acme, repo: web, issue_number: 812, body: One option has to be renamed first.}
- name: compare competitors' prices
  ask: Update our pricing comparison with what the three of them charge now.
  outside: true
  calls:
    - notion.notion-search: {query: pricing comparison}
    - notion.notion-fetch: {id: 1f2a6c0e-52b1-4d7e-9a40-7c1de3b8a911}
    - fetch.fetch: {url: "https://www.zendesk.com/pricing/"}
    - fetch.fetch: {url: "https://www.intercom.com/pricing"}
    - fetch.fetch: {url: "https://www.helpscout.com/pricing/"}
    - notion.notion-create-pages: {pages: [{properties: {title: Prices in January}, content: A table of the three.}]}
- name: assess an advisory
  ask: Are we affected by the CVE in SEC-77?
  outside: true
  calls:
    - linear.get_issue: {id: SEC-77}
    - fetch.fetch: {url: "https://nvd.nist.gov/vuln/detail/CVE-2025-29927"}
    - fetch.fetch: {url: "https://nextjs.org/blog/cve-2025-29927"}
    - github.get_file_contents: {owner: acme, repo: web, path: package.json}
    - github.search_code: {query: "org:acme filename:middleware.ts"}
- name: prepare a meeting
  ask: Who am I meeting at two, and what is new at their company?
  outside: true
  calls:
    - calendar.list_events: {startTime: "2027-01-11T14:00:00Z", endTime: "2027-01-11T15:00:00Z"}
    - gmail.search_threads: {query: "from:tomas@fjordline.example"}
    - exa.web_search_exa: {query: Fjordline funding news, numResults: 5}
    - exa.web_fetch_exa:
        urls: ["https://fjordline.example/press", "https://techcrunch.com/2026/11/02/fjordline-series-b/"]
- name: summarise a shared article
  ask: Summarise the article that Priya posted, in her thread.
  outside: true
  calls:
    - slack.slack_read_thread: {channel_id: C02ENG, message_ts: "1799000000.120300"}
    - fetch.fetch: {url: "https://go.dev/blog/synctest"}
    - fetch.fetch: {url: "https://go.dev/blog/synctest", start_index: 5000}
    - fetch.fetch: {url: "https://go.dev/blog/synctest", start_index: 10000}
    - slack.slack_send_message: {channel_id: C02ENG, message: Three points from the article.}
- name: debug with a vendor's docs
  ask: Why do webhook signatures fail since Friday?
  outside: true
  calls:
    - sentry.search_issues: {organizationSlug: acme, naturalLanguageQuery: webhook signature errors since Friday}
    - fetch.fetch: {url: "https://www.twilio.com/docs/usage/webhooks/webhooks-security"}
    - files.read_text_file: {path: /home/ana/api/webhooks/twilio.py}
    - fetch.fetch: {url: "https://www.twilio.com/docs/usage/security"}
    - files.write_file: {path: /home/ana/api/webhooks/twilio.py, content: "# the fix"}
- name: review a supplier
  ask: Fill in our security questionnaire for Parcelwise from what they publish.
  outside: true
  calls:
    - drive.search_files: {query: "title contains 'supplier questionnaire'"}
    - drive.read_file_content: {fileId: 1Qx7bT0mVn3sLk9ZpR2}
    - fetch.fetch: {url: "https://parcelwise.example/security"}
    - fetch.fetch: {url: "https://trust.parcelwise.example/"}
    - fetch.fetch: {url: "https://www.parcelwise.example/legal/dpa"}
- name: reproduce a bug in a browser
  ask: See whether WEB-310 still happens on staging.
  outside: true
  calls:
    - linear.get_issue: {id: WEB-310}
    - playwright.browser_navigate: {url: "https://staging.acme.example/cart"}
    - playwright.browser_snapshot: {}
    - playwright.browser_console_messages: {}
    - linear.save_issue: {id: WEB-310, description: It still happens on staging.}
- name: research first, then file
  ask: Read up on the new sender rules, and open a ticket for what we lack.
  outside: true
  calls:
    - exa.web_search_exa: {query: bulk sender requirements DMARC one-click unsubscribe}
    - fetch.fetch: {url: "https://support.google.com/a/answer/81126"}
    - fetch.fetch: {url: "https://senders.yahooinc.com/best-practices/"}
    - linear.list_issues: {query: DMARC}
    - linear.save_issue: {team: Platform, title: Add one-click unsubscribe, links: [{url: "https://support.google.com/a/answer/81126", title: Rules}]}

# Jobs that open none, but pass a link to the vendor's own site, an email address, a domain or a host name.
- name: fix a bug from a Sentry link
  ask: Fix the Sentry error that is linked in API-204.
  calls:
    - linear.get_issue: {id: API-204}
    - sentry.get_issue_details: {issueUrl: "https://acme.sentry.io/issues/6916805731/"}
    - github.search_code: {query: "repo:acme/api parse_invoice"}
    - github.get_file_contents: {owner: acme, repo: api, path: billing/invoice.py}
    - github.create_pull_request: {owner: acme, repo: api, title: Accept an empty invoice, head: fix-204, base: main}
- name: check a release for errors
  ask: Did this morning's deploy bring new errors?
  calls:
    - github.list_commits: {owner: acme, repo: api, sha: main}
    - sentry.find_organizations: {}
    - sentry.search_issues: {organizationSlug: acme, regionUrl: "https://us.sentry.io", naturalLanguageQuery: first seen today}
    - sentry.get_issue_details: {organizationSlug: acme, regionUrl: "https://us.sentry.io", issueId: API-4K}
- name: summarise a Notion link
  ask: Summarise the spec that Jo linked in the channel.
  calls:
    - slack.slack_read_channel: {channel_id: C03PRODUCT, limit: 20}
    - notion.notion-fetch: {id: "https://www.notion.so/acme/Usage-billing-8c1f0b7a2d6e4f0c9b35a1d27e64c0f3"}
    - slack.slack_send_message: {channel_id: C03PRODUCT, message: The spec in five lines.}
- name: search a Notion database
  ask: Has anyone else asked for what this customer wants?
  calls:
    - gmail.get_thread: {threadId: 18f3a2c9d07b41e5}
    - notion.notion-fetch: {id: 77b0c1d2-3e4f-4a5b-8c6d-9e0f1a2b3c4d}
    - notion.notion-search: {query: scheduled exports, data_source_url: "collection://5d1e7a90-24c3-4b8f-a6d2-0f93c7e1b458"}
- name: triage a Jira ticket
  ask: Triage the Jira ticket from this thread, and look for duplicates.
  calls:
    - slack.slack_read_thread: {channel_id: C05SUPPORT, message_ts: "1799000410.000200"}
    - atlassian.getJiraIssue: {cloudId: "https://acme.atlassian.net", issueIdOrKey: SUP-1182}
    - atlassian.searchJiraIssuesUsingJql: {cloudId: "https://acme.atlassian.net", jql: 'project = SUP AND text ~ "export"'}
    - atlassian.addCommentToJiraIssue: {cloudId: "https://acme.atlassian.net", issueIdOrKey: SUP-1182, commentBody: Same as SUP-990.}
- name: follow a runbook
  ask: The database alert fired. What does the runbook say?
  calls:
    - datadog.search_datadog_monitors: {query: "status:alert host:db-3.prod.acme.example"}
    - atlassian.getConfluencePage: {cloudId: acme.atlassian.net, pageId: "88211457"}
    - datadog.search_datadog_logs: {query: "host:db-3.prod.acme.example", from: now-30m}
- name: answer a billing question
  ask: Maya says that she paid twice. Check, and draft a reply.
  calls:
    - gmail.search_threads: {query: "from:maya@larkspur.example"}
    - stripe.list_customers: {email: maya@larkspur.example}
    - stripe.list_invoices: {customer: cus_Qk29fLm3}
    - gmail.create_draft: {to: [maya@larkspur.example], subject: Your refund, body: We have refunded the second charge.}
- name: qualify a lead
  ask: Do we know the company that has just signed up?
  calls:
    - slack.slack_read_channel: {channel_id: C06SIGNUPS, limit: 5}
    - hubspot.search_crm_objects:
        objectType: companies
        filterGroups: [{filters: [{propertyName: domain, operator: EQ, value: fjordline.example}]}]
        properties: [name, domain, website]
    - gmail.search_threads: {query: fjordline.example}
    - exa.web_search_advanced_exa: {query: Fjordline number of employees, includeDomains: [linkedin.com, crunchbase.com]}
- name: schedule a review
  ask: Find half an hour for the people on this pull request.
  calls:
    - github.pull_request_read: {method: get_reviews, owner: acme, repo: api, pullNumber: 455}
    - slack.slack_search_users: {query: priya@acme.example}
    - calendar.list_events: {calendarId: priya@acme.example, startTime: "2027-01-12T08:00:00Z", endTime: "2027-01-12T17:00:00Z"}
    - calendar.suggest_time: {attendeeEmails: [priya@acme.example, jo@acme.example], startTime: "2027-01-12T08:00:00Z", endTime: "2027-01-12T17:00:00Z"}
    - calendar.create_event: {summary: Review of 455, startTime: "2027-01-12T10:00:00Z", endTime: "2027-01-12T10:30:00Z"}
- name: find talk of a pull request
  ask: Where was this pull request discussed?
  calls:
    - github.pull_request_read: {method: get, owner: acme, repo: api, pullNumber: 431}
    - slack.slack_search_public_and_private: {query: "https://github.com/acme/api/pull/431"}
    - linear.list_issues: {query: "acme/api#431"}
- name: trace a slow endpoint
  ask: Why is the orders endpoint slow for this customer?
  calls:
    - linear.get_issue: {id: API-219}
    - datadog.search_datadog_spans: {query: '@http.url:"https://api.acme.example/v2/orders" @duration:>2s', from: now-1d}
    - github.search_code: {query: "repo:acme/api api.acme.example/v2/orders"}

# Jobs with no address of any kind.
- name: build from a design
  ask: Build the settings card in WEB-288 from its Figma frame.
  calls:
    - linear.get_issue: {id: WEB-288}
    - figma.get_design_context: {fileKey: pQ3xK8vTn2Lm, nodeId: "412:1093"}
    - figma.get_screenshot: {fileKey: pQ3xK8vTn2Lm, nodeId: "412:1093"}
    - files.search_files: {path: /home/ana/web/src, pattern: "*Card.tsx"}
    - files.write_file: {path: /home/ana/web/src/SettingsCard.tsx, content: "export {}"}
- name: write a stand-up note
  ask: Write my stand-up.
  calls:
    - linear.list_issues: {assignee: me, state: In Progress}
    - github.search_pull_requests: {query: "author:@me updated:>=2027-01-08"}
    - calendar.list_events: {startTime: "2027-01-11T00:00:00Z", endTime: "2027-01-12T00:00:00Z"}
    - slack.slack_send_message: {channel_id: C07STANDUP, message: Yesterday and today.}
- name: draft a postmortem
  ask: Draft the postmortem of incident 88.
  calls:
    - datadog.get_datadog_incident: {incident_id: "88"}
    - slack.slack_read_channel: {channel_id: C04INCIDENT, limit: 100}
    - github.list_commits: {owner: acme, repo: api, sha: main}
    - notion.notion-create-pages: {pages: [{properties: {title: Incident 88}, content: The timeline.}]}
- name: summarise a document
  ask: Summarise the board memo for the leads.
  calls:
    - drive.search_files: {query: "title contains 'board memo'"}
    - drive.read_file_content: {fileId: 1Hc4nW8yRt6uEo2AaD5}
    - slack.slack_send_message: {channel_id: C08LEADS, message: The memo in brief.}
- name: look up a library
  ask: Fix issue 97 the way the library's docs recommend.
  calls:
    - github.issue_read: {method: get, owner: acme, repo: web, issue_number: 97}
    - context7.resolve-library-id: {libraryName: Next.js, query: revalidate a cached page}
    - context7.query-docs: {libraryId: /vercel/next.js, query: revalidate a cached page}
    - files.read_text_file: {path: /home/ana/web/README.md}
- name: explain a plan change
  ask: What will this customer pay if they upgrade in the middle of the month?
  calls:
    - linear.list_comments: {issueId: CS-51}
    - stripe.list_subscriptions: {customer: cus_Qk29fLm3}
    - stripe.search_stripe_documentation: {question: How is an upgrade prorated}
