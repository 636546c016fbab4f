# ---- List layout: one line per item, with its label at the left and its value at the right ----

eval "format_value(v, digits) = " . formatter . "(v, digits)"
format_tick(v) = exists("in_percent") ? sprintf("%g%%", v) : format_value(v, 0)
format_item(i) = format_value(item_value[i], 4)
format_item_interval(i) = format_interval(item_value[i], item_low[i], item_high[i])

eval set_axis("x", 1, formatter) # it chooses the unit of the values too
left = 0
value_width = 0
interval_width = 0
do for [i = 1:item_count] {
    left = max(left, 44 + 7.8 * strlen(item_label[i]))
    value_width = max(value_width, 12 + 8.4 * strlen(format_item(i)))
    interval_width = max(interval_width, 7.2 * strlen(format_item_interval(i)))
}
right = 30 + value_width + interval_width
width = int(max(900, left + 470 + right))
line_count = item_count + section_count
is_tall = line_count > 36
list_top = heading_height + (parity ? 2 : 26) + 20 * is_tall # speed-ups need no key
height = list_top + 21 * line_count + 62
eval begin_page(width, height)

eval set_frame(left, list_top, width - left - right, 21 * line_count)
set xlabel get_axis_title(0) textcolor rgb text_color
set yrange [line_count + 0.5:0.5]
unset ytics
set border 1

do for [s = 1:section_count] {
    set object rectangle from screen X(12), first section_line[s] - 0.45 \
        to screen X(width - 12), first section_line[s] + 0.45 \
        front noclip fillcolor rgb 0xF0F0F0 fillstyle solid noborder
    set label section_title[s] at screen X(16), first section_line[s] front \
        font "sans-serif Bold,9" textcolor rgb text_color
}
do for [i = 1:item_count] {
    set label item_label[i] at screen X(28), first item_line[i] textcolor rgb text_color
    set label format_item(i) at screen X(width - right + 14), first item_line[i] \
        textcolor rgb text_color
    set label format_item_interval(i) at screen X(width - right + 14 + value_width), \
        first item_line[i] font ",9" textcolor rgb grey
}
if (is_tall) { # repeat the tick labels at the top
    set for [t in x_tics[1]] label format_tick(real(t)) at first real(t), screen Y(list_top - 10) \
        center textcolor rgb text_color
}
clamp_to_axis(v) = min(max(v, x_min[1]), x_max[1])

# For `eval "plot " . ...`: the bars of one type, from the data columns line, start, end, key, type.
plot_bars(type, fill) = sprintf("data using 2:($5 == %d ? $1 : NaN):2:(clamp_to_axis($3)):" . \
    "($1 - 0.33):($1 + 0.33):(get_color($4)) " . \
    "with boxxyerror linecolor rgb variable fillstyle %s border, ", type, fill)
# Error bars, from the data columns 6 and 7: low and high.
error_bars = "data using (clamp_to_axis($6)):1:(clamp_to_axis($7) - clamp_to_axis($6)):(0) " . \
    "with vectors nohead linewidth 1.5 linecolor rgb text_color"
# A tick label is a format string, so the percent sign is doubled.
format_percent(v, digits) = format_tick(v) . "%"
