# ---- One value per run, with a panel for each measurement or scope ----

# Block p - 1 of the data is panel p. A line of kind 0 is a band, and the others are points.
array point_colors[3] = [palette[1], palette[2], grey]
array point_markers[3] = [7, 9, 2]
extra_count = 2 * is_drawn(0)
extra_name[1] = band_name
extra_style[1] = "fillcolor rgb palette[1] fillstyle solid 0.15 noborder"
extra_name[2] = line_name
extra_style[2] = "linewidth 1.2 linecolor rgb text_color"
key_width = 245

width = 1000
column_count = panel_count > 2 ? 2 : 1
panel_width = width / column_count
panel_height = panel_count > 2 ? 230 : panel_count > 1 ? 280 : 380
panels_top = get_key_bottom(2)
height = panels_top + panel_height * ((panel_count + column_count - 1) / column_count) + 22
eval begin_page(width, height)

set xrange [0.5:run_count + 0.5]
set xtics scale 0 format ""
set grid noxtics
point_size = run_count * column_count > 200 ? 0.4 : 0.7
do for [p = 1:panel_count] {
    left = panel_width * ((p - 1) % column_count)
    top = panels_top + panel_height * ((p - 1) / column_count)
    eval set_frame(left + 96, top + 50, panel_width - 124, panel_height - 78)
    eval set_axis("y", p, formatter)
    unset label
    unset arrow
    set label panel_title[p] at screen X(left + 16), Y(top + 18) font "sans-serif Bold,9" \
        textcolor rgb text_color
    set label quantity at screen X(left + 20), graph 0.5 center rotate by 90 textcolor rgb text_color
    set for [t = 1:tick_count] label tick_text[t] at first tick_x[t], \
        screen Y(top + panel_height - 14) center font ",9" textcolor rgb text_color
    set for [t = 1:tick_count] arrow from first tick_x[t], graph 0 rto screen 0, -4. / height \
        nohead linecolor rgb grey
    labels_end = -1 # like `center` and `margin`, a fraction of the axis
    do for [m = 1:mark_count] {
        if (mark_panel[m] != p) { continue }
        margin = 3.7 * strlen(mark_text[m]) / (panel_width - 124)
        center = min(max((mark_x[m] - 0.5) / run_count, margin), 1 - margin)
        if (center - margin < labels_end) { continue }
        labels_end = center + margin + 0.01
        set label mark_text[m] at graph center, screen Y(top + 38) center font ",9" \
            textcolor rgb palette[2]
        set arrow from first mark_x[m], mark_y[m] to first mark_x[m], screen Y(top + 46) \
            nohead back linewidth 0.8 linecolor rgb palette[2]
    }
    if (p == 1) {
        set label order_name at screen 0.5, Y(height - 14) center textcolor rgb text_color
        do for [k = 2:3] {
            name = k == 2 ? marked_name : excluded_name
            if (name ne "" && is_drawn(k)) {
                set label name at screen X(30 + key_width * k), Y(heading_height + 6) offset 0.5, -0.25 \
                    point pointtype point_markers[k] linecolor rgb point_colors[k] \
                    textcolor rgb text_color
            }
        }
    }

    clamp_to_axis(v) = min(max(v, y_min[p]), y_max[p])
    plot data index p - 1 using 2:($1 == 0 ? $3 : NaN):($2 - 0.5):($4 + 0.5): \
             (clamp_to_axis($5)):(clamp_to_axis($6)) \
             with boxxyerror fillstyle transparent solid 0.15 noborder linecolor rgb palette[1], \
         data index p - 1 using ($2 - 0.5):($1 == 0 ? $3 : NaN):($4 - $2 + 1):(0) \
             with vectors nohead linewidth 1.2 linecolor rgb text_color, \
         for [k = 1:3] data index p - 1 using 2:($1 == k ? $3 : NaN) \
             with points pointtype point_markers[k] pointsize (k > 1 ? 1 : point_size) \
             linecolor rgb point_colors[k]
}
