// Drives the web UI in Chromium. The subjects share one agent and one browser, in stories_agent.js.
import './subjects/stories.js';
import './subjects/navigation.js';
import './subjects/downloads.js';
import './subjects/messages.js';
import './subjects/access.js';
import './subjects/phone.js';
