# ---- A line for each problem, with a dot for each implementation ----

show_key = 1
key_has_lines = 0
width = page_width ? page_width : 900
labels_width = 0
do for [i = 1:line_count] { labels_width = max(labels_width, 7 * strlen(line_label[i])) }

# Labels that would take half of the page go above their dots, not beside them.
label_height = labels_width > 0.45 * width ? 15 : 0
left = label_height ? 24 : 24 + labels_width
dot_spacing = 4
line_height = label_height + 14 + dot_spacing * key_count
list_top = get_key_bottom(key_count) + 2
height = list_top + line_height * line_count + 52
eval begin_page(width, height)

eval set_frame(left, list_top, width - left - 26, line_height * line_count)
eval set_axis("x", 1, formatter)
set label get_axis_title(0) at graph 0.5, screen Y(height - 14) center textcolor rgb text_color
set yrange [line_count:0]
unset ytics
set border 1
if (parity) { set arrow from 1, graph 0 to 1, graph 1 nohead back linecolor rgb text_color }
set style textbox opaque noborder margins 0, 0
do for [i = 1:line_count] {
    set arrow from screen X(16), first i - 1 to graph 1, first i - 1 nohead back \
        linecolor rgb 0xCCCCCC
    set label line_label[i] at screen X(16), \
        first i - (label_height ? 1 - 10. / line_height : 0.5) front boxed font ",9" \
        textcolor rgb text_color
}

get_dot_y(line, k) = line - (7 + dot_spacing * (key_count - k + 0.5)) / line_height
clamp_to_axis(v) = min(max(v, x_min[1]), x_max[1])
plot data using (clamp_to_axis($3)):(get_dot_y($1, $5)): \
         (clamp_to_axis($4) - clamp_to_axis($3)):(0):(get_color($5)) \
         with vectors nohead linewidth 2 linecolor rgb variable, \
     data using 2:(get_dot_y($1, $5)):(get_marker_size($5)):(get_marker($5)):(get_color($5)) \
         with points pointtype variable pointsize variable linewidth 1.4 linecolor rgb variable
