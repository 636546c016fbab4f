# ---- Grouped bars: a group for each term of an aggregate, and a panel for each stage ----

show_key = 1
key_has_bars = 1
group_width = 14 * bar_count + 16
do for [t = 1:term_count] { group_width = max(group_width, 12 + 7.8 * strlen(term_name[t])) }
width = int(min(max(880, 124 + group_width * term_count), 16000))
panel_height = panel_count > 1 ? 220 : 380
panels_top = get_key_bottom(key_count)
height = panels_top + panel_height * panel_count + 4
eval begin_page(width, height)

set xrange [0.5:term_count + 0.5]
set xtics scale 0 format ""
set grid noxtics
bar_width = 0.8 / bar_count
get_bar_center(term, bar) = term - 0.4 + (bar - 0.5) * bar_width
do for [p = 1:panel_count] {
    top = panels_top + panel_height * (p - 1)
    eval set_frame(96, top + 32, width - 124, panel_height - 66)
    eval set_axis("y", 1, formatter)
    unset label
    unset arrow
    set label panel_title[p] at screen X(96), Y(top + 18) font "sans-serif Bold,10" \
        textcolor rgb text_color
    set label quantity at screen X(20), graph 0.5 center rotate by 90 textcolor rgb text_color
    set for [t = 1:term_count] label term_name[t] at first t, screen Y(top + panel_height - 20) \
        center textcolor rgb text_color
    set arrow from graph 0, first base to graph 1, first base nohead front linecolor rgb text_color

    # A reference's bar is hatched; in other charts its marker is hollow.
    clamp_to_axis(v) = min(max(v, y_min[1]), y_max[1])
    bars = ""
    do for [k = 1:key_count] {
        bars = bars . sprintf("data using (x = get_bar_center($1, $6)):" . \
            "($7 == p && $5 == %d ? $2 : NaN):(x - 0.42 * bar_width):(x + 0.42 * bar_width):" . \
            "(base):2 with boxxyerror linecolor rgb get_color(%d) fillstyle %s border, ", \
            k, k, get_bar_fill(k))
    }
    eval "plot " . bars . "data using (get_bar_center($1, $6)):" . \
        "($7 == p ? clamp_to_axis($3) : NaN):(0):(clamp_to_axis($4) - clamp_to_axis($3)) " . \
        "with vectors nohead linewidth 1.5 linecolor rgb text_color"
}
