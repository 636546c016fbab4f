// Functions on parameter strings, in the syntax of a measurement's name: "m=512,n=512". A setting
// is one NAME=VALUE pair.
#ifndef WS_ANALYSIS_PARAMS_H
#define WS_ANALYSIS_PARAMS_H

// Whether `params` has every one of `settings`.
bool ws_matches_settings(const char *params, const char *settings);

// Each returns a new string: the settings of `params` whose names occur in `settings`, whatever
// their values, or the other settings.
char *ws_select_params(const char *params, const char *settings);
char *ws_remove_params(const char *params, const char *settings);

// Returns a new string: the settings that both have, with equal values.
char *ws_intersect_params(const char *params, const char *settings);

// Returns a new string for display: "m=n=512, k=64". Text with another syntax is copied unchanged.
char *ws_format_params(const char *params);

// Returns the VALUE of a single setting.
const char *ws_get_setting_value(const char *setting);

#endif
