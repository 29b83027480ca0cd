// Stands in for Grafana's chat assistant and its code editor, which its components import.
export const OpenAssistantButton = () => null;
export const promLanguageDefinition = {};
